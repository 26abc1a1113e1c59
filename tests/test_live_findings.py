"""What a watch announces, on feeds that are played frame by frame."""

import json
from contextlib import closing, contextmanager
from itertools import chain

import cv2
import numpy as np
import pytest
import shapely
from colour_model import ColourBackend
from flying import GSD_M, TO_LONLAT, Flight, Ground, to_metres
from pymavlink.dialects.v20 import common as mavlink

from simulate.feed import SetClock, play_feed
from uavpipe.analyses.yolo.model import Model
from uavpipe.apps.live.event_log import EventLog
from uavpipe.apps.live.mavlink_link import Link
from uavpipe.apps.live.positions import Location, Vehicle, choose_positions
from uavpipe.apps.live.state_store import StateStore
from uavpipe.models.card import ModelCard
from uavpipe.settings import Settings
from uavpipe.store.names import LIVE_STATE

CARD = ModelCard(
    name="colours",
    classes=("red", "blue"),
    train_gsd_m=GSD_M,
    gsd_range_m=(0.003, 0.06),
    tile_px=256,
    min_confidence=0.2,
)
LINE = [(0, 0, -10, 16, 20, -90), (4, 6, 9, 16, 20, -90)]
STILL = [(0, 0, 0, 16, 0, -90), (4, 0, 0, 16, 0, -90)]


@contextmanager
def watching(folder, position=None, card=CARD, in_picture=False, looks=None, look_every=1, **camera):
    """Gives a function that takes the frames' times and pictures, which are played when the block ends."""
    settings, shown = Settings(live={"video_delay_s": 0}, camera=camera, looks=looks or {}), []
    yield shown.append
    options = {"position": position, "in_picture": in_picture or card.is_closeup, "look_every": look_every}
    play_feed(folder, chain.from_iterable(shown), [Model(card, ColourBackend)], settings, **options)


def flown(flight, vehicle=None, start_s=0, delay_s=0):
    for time_s in flight.times_s:
        if vehicle and round(10 * time_s) % 3 == 0:
            (east, north, height, yaw, _), later = flight.pose(time_s), flight.pose(time_s + 0.1)
            lon, lat = TO_LONLAT.transform(*np.add((east, north), flight.gps_error_m(time_s)))
            values = 0, 1e7 * lat, 1e7 * lon, 0, 1e3 * height, 1e3 * (later[1] - north), 1e3 * (later[0] - east), 0
            message = mavlink.MAVLink_global_position_int_message(*map(round, values), round(100 * (yaw % 360)))
            vehicle.link.take(message, start_s + time_s)
        yield start_s + time_s, flight.picture(time_s - delay_s)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def plants_of(events, ground, within_m=0.5):
    """The number of the plant that each event lies on."""
    index = shapely.STRtree([outline for _, outline in ground.patches])
    places_m = [to_metres(shapely.Point(event["lon"], event["lat"])) for event in events]
    rows, distances_m = index.query_nearest(places_m, return_distance=True, all_matches=False)
    assert distances_m.max() < within_m
    assert [ground.patches[row][0] for row in rows[1]] == [event["class"] for event in events]
    return rows[1].tolist()


def assert_each_once(events, flight, within_m=0.5):
    plants = plants_of(events, flight.ground, within_m)
    assert len(set(plants)) == len(plants)
    assert set(flight.patches_in_view()) <= {flight.ground.patches[row] for row in plants}


@pytest.fixture
def vehicle():
    return Vehicle(Link("tcp:127.0.0.1:1"))  # it is never told to listen


@pytest.mark.parametrize(
    "waypoints",
    [LINE, [(0, 0, -10, 16, 0, -90), (4, 0, 12, 16, 0, -90), (6, 12, 12, 16, 90, -90), (10, 12, -10, 16, 180, -90)]],
    ids=["line", "out and back"],
)
def test_each_plant_is_announced_once_in_its_place(plants, vehicle, tmp_path, waypoints):
    flight = Flight(plants, waypoints)
    with watching(tmp_path, vehicle) as show:
        show(flown(flight, vehicle))
    events = lines(tmp_path / "events.jsonl")
    assert_each_once(events, flight)
    assert [event["id"] for event in events] == list(range(1, len(events) + 1))
    assert all((tmp_path / event["picture"]).exists() for event in events)
    assert lines(tmp_path / "gaps.jsonl") == []


def test_a_late_picture_widens_the_error_until_a_corner_teaches_the_delay(vehicle, tmp_path):
    patches = [("red", shapely.Point(0, -12).buffer(0.6)), ("blue", shapely.Point(27, 10).buffer(0.6))]
    route = [(-2, 0, -35, 16, 0, -90), (7, 0, 10, 16, 0, -90), (16, 45, 10, 16, 0, -90)]
    flight = Flight(Ground(patches), route, gps_error_m=lambda time_s: 0.3 * np.sin(time_s * np.array([0.9, 1.3])))
    with watching(tmp_path, vehicle) as show:
        show(flown(flight, vehicle, delay_s=2))
    early, late = events = lines(tmp_path / "events.jsonl")
    gaps_m = [to_metres(shapely.Point(e["lon"], e["lat"])).distance(dict(patches)[e["class"]].centroid) for e in events]
    assert 8 < gaps_m[0] < early["position_error_m"]
    assert gaps_m[1] < 1.5 < late["position_error_m"] < 8


def test_a_hover_keeps_the_heading_that_travel_taught(vehicle, tmp_path):
    patch = shapely.Point(5, 8).buffer(0.6)
    times_s = np.r_[np.arange(30) / 10, np.arange(3, 36, 0.3)]
    flight = Flight(Ground([], 60), [(0, 0, -8, 16, 0, -90), (3, 0, 6, 16, 0, -90)], times_s=times_s)
    later = Flight(Ground([("red", patch)], 60), flight.waypoints)
    flight.spoil = lambda time_s, rgb: later.picture(time_s) if time_s > 32 else rgb
    with watching(tmp_path, vehicle) as show:
        show(flown(flight, vehicle))
    (event,) = lines(tmp_path / "events.jsonl")
    assert to_metres(shapely.geometry.shape(event["geometry"])).centroid.distance(patch.centroid) < 1


def test_after_a_restart_the_same_ground_is_known_though_the_gps_has_drifted(plants, vehicle, tmp_path):
    with watching(tmp_path, vehicle) as show:
        show(flown(Flight(plants, LINE), vehicle))
    before = len(lines(tmp_path / "events.jsonl"))
    with watching(tmp_path, vehicle) as show:
        show(
            flown(
                Flight(plants, [(0, 1, -7, 16, 20, -90), (3, 5, 6, 16, 20, -90)], gps_error_m=lambda _: (1.5, 1)),
                vehicle,
                60,
            )
        )
    assert len(lines(tmp_path / "events.jsonl")) <= before + 2


def test_a_slow_model_gives_no_double_and_records_the_ground_that_it_missed(plants, vehicle, tmp_path):
    flight = Flight(plants, [(0, 0, -30, 16, 0, -90), (8.1, 0, 30, 16, 0, -90)])
    with watching(tmp_path, vehicle, look_every=27) as show:
        show(flown(flight, vehicle))
    events, gaps = lines(tmp_path / "events.jsonl"), lines(tmp_path / "gaps.jsonl")
    found = plants_of(events, plants, 1.5)
    missed_m = shapely.union_all([to_metres(shapely.geometry.shape(gap["geometry"])) for gap in gaps[:-1]]).buffer(1.5)
    unfound = set(flight.patches_in_view()) - {plants.patches[row] for row in found}
    assert len(set(found)) == len(found)
    assert {gap["reason"] for gap in gaps} == {"behind"}
    assert unfound
    assert all(missed_m.intersects(outline) for _, outline in unfound if outline.centroid.y < 15)
    assert gaps[-1]["seconds"] > 2  # after the last look, the path was never fitted


def test_a_patch_longer_than_the_view_is_one_event_and_grows_in_the_state_store(vehicle, tmp_path):
    patch = shapely.box(-3, -15, 3, 15)
    flight = Flight(Ground([("red", patch)], 80), [(0, 0, -25, 16, 0, -90), (8, 0, 25, 16, 0, -90)])
    with watching(tmp_path, vehicle) as show:
        show(flown(flight, vehicle))
    with closing(StateStore(tmp_path / LIVE_STATE)) as state:
        (announced,) = state.latest_findings(0, 10)
    assert len(lines(tmp_path / "events.jsonl")) == 1
    assert (to_metres(announced.finding.geometry) ^ patch).area < 0.1 * patch.area


def test_a_still_camera_repeats_nothing_after_a_dark_spell_a_new_size_or_a_restart(plants, tmp_path):
    flight = Flight(plants, STILL, spoil=lambda time_s, rgb: 0 * rgb if 1.5 < time_s < 3.4 else rgb)
    with watching(tmp_path, Location(-21, -47), height_m=16) as show:
        show(flown(flight))
        show((time_s, cv2.resize(rgb, (640, 360))) for time_s, rgb in flown(Flight(plants, STILL), start_s=10))
    events = lines(tmp_path / "events.jsonl")
    assert (
        len(flight.patches_in_view()) <= len(events) <= sum(flight.view_m(0).intersects(p) for _, p in plants.patches)
    )
    assert {(event["lat"], event["lon"]) for event in events} == {(-21, -47)}
    assert min(event["position_error_m"] for event in events) > 13
    assert [gap["reason"] for gap in lines(tmp_path / "gaps.jsonl")] == ["unusable"]
    with watching(tmp_path, Location(-21, -47), height_m=16) as show:
        show(flown(Flight(plants, STILL), start_s=100))
    assert lines(tmp_path / "events.jsonl") == events
    with watching(tmp_path, Location(-21, -47), height_m=16) as show:
        show(flown(Flight(plants, STILL), start_s=13 * 3600))
    assert len(lines(tmp_path / "events.jsonl")) == 2 * len(events)


def test_without_a_position_findings_carry_the_time_alone(plants, tmp_path):
    flight = Flight(plants, LINE)
    with watching(tmp_path, height_m=16) as show:
        show(flown(flight))
    events, seen_m = lines(tmp_path / "events.jsonl"), shapely.union_all([flight.view_m(t) for t in flight.times_s])
    assert len(flight.patches_in_view()) <= len(events) <= sum(seen_m.intersects(p) for _, p in plants.patches)
    assert {(event["lat"], event["geometry"], event["position_error_m"]) for event in events} == {(None, None, None)}
    assert all(event["time"] and event["first_seen_s"] <= event["last_seen_s"] for event in events)


def test_leaves_are_announced_once_while_the_robot_drives_stands_and_restarts(tmp_path):
    leaves = [("red", shapely.Point(x, 0).buffer(2.5)) for x in (-12, -4, 4, 12)]
    ground, card = Ground(leaves, 70), CARD.model_copy(update={"train_gsd_m": 0.0008, "gsd_range_m": (1e-5, 1e-3)})
    drive = Flight(ground, [(0, -20, 0, 10, 0, -90), (5, 12, 0, 10, 0, -90), (7, 12, 0, 10, 0, -90)])
    for flight, start_s in ((drive, 0), (Flight(ground, [(0, 12, 0, 10, 0, -90), (3, 12, 0, 10, 0, -90)]), 60)):
        with watching(tmp_path, card=card) as show:
            show(flown(flight, start_s=start_s))
        assert len(lines(tmp_path / "events.jsonl")) == len(leaves)


def test_a_crash_between_the_state_store_and_the_file_loses_and_repeats_no_event(plants, tmp_path):
    with watching(tmp_path, height_m=16) as show:
        show(flown(Flight(plants, STILL)))
    whole = (tmp_path / "events.jsonl").read_bytes()
    for kept, filed in ((len(whole) // 2, 3), (len(whole), 0)):
        (tmp_path / "events.jsonl").write_bytes(whole[:kept])
        with closing(StateStore(tmp_path / LIVE_STATE)) as state:
            state.note("filed", filed)
            EventLog(tmp_path, state, SetClock(0), False)
        assert (tmp_path / "events.jsonl").read_bytes() == whole


def test_of_several_vehicles_on_a_link_none_is_guessed_and_each_feed_can_choose():
    unchosen, first, third = choose_positions(3, ["tcp:127.0.0.1:1"], [], ["-", "1", "3"])

    def send(system, kind):
        position = mavlink.MAVLink_global_position_int_message(0, 10_000_000 * system, 10_000_000, 0, 0, 0, 0, 0, 0)
        for message in (position, mavlink.MAVLink_heartbeat_message(kind, 3, 0, 0, 0, 3)):
            message.pack(mavlink.MAVLink(None, system, 1))
            unchosen.link.take(message, 0)

    send(2, mavlink.MAV_TYPE_ANTENNA_TRACKER)
    send(1, mavlink.MAV_TYPE_QUADROTOR)
    assert (unchosen.records()[0].lat, unchosen.problem, third.records()) == (1, None, [])
    send(3, mavlink.MAV_TYPE_QUADROTOR)
    assert (unchosen.records(), first.records()[0].lat, third.records()[0].lat) == ([], 1, 3)
    assert "systems 1 and 3" in unchosen.problem


def test_a_crash_before_the_view_is_stored_announces_nothing_twice(plants, tmp_path, monkeypatch):
    def crash(landmark, thumbnail, in_view):
        if in_view:
            raise KeyboardInterrupt

    flight = Flight(plants, STILL, times_s=np.arange(25) / 10)
    with monkeypatch.context() as patch:
        patch.setattr("uavpipe.apps.live.landmarks.Landmark.save", crash)
        with pytest.raises(KeyboardInterrupt), watching(tmp_path, height_m=16) as show:
            show(flown(flight))
    with watching(tmp_path, height_m=16) as show:
        show(flown(flight, start_s=10))
    assert 0 < len(lines(tmp_path / "events.jsonl")) <= sum(flight.view_m(0).intersects(p) for _, p in plants.patches)
