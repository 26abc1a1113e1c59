import json
import shutil
from fractions import Fraction

import cv2
import numpy as np
import pytest
import shapely
from flying import GSD_M, TO_LONLAT, Flight, Ground, to_metres
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

import uavpipe
from uavpipe.geometry.camera import YAW
from uavpipe.localise.photos import PhotoLocaliser
from uavpipe.sources.clip import Footage
from uavpipe.sources.intrinsics import Intrinsics
from uavpipe.sources.media import find_media
from uavpipe.sources.photos import read_photo
from uavpipe.sources.pictures import read_rgb
from uavpipe.surveys.footage import find_recordings
from uavpipe.tiling.photo_shares import share_out


def save_photo(path, rgb, lonlat=None, orientation=1, second=0, day=12, xmp="", **dji):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    exif.get_ifd(IFD.Exif).update(
        {Base.FocalLengthIn35mmFilm: 24, Base.DateTimeOriginal: f"2026:06:{day} 09:30:{second:02}"}
    )
    if lonlat:
        lon, lat = ((int(abs(value)), 0, Fraction(abs(value) % 1 * 3600).limit_denominator(10**5)) for value in lonlat)
        exif.get_ifd(IFD.GPSInfo).update(
            {GPS.GPSLatitudeRef: "S", GPS.GPSLatitude: lat, GPS.GPSLongitudeRef: "W", GPS.GPSLongitude: lon}
        )
    xmp += " ".join(f'drone-dji:{name}="{value:+.2f}"' for name, value in dji.items())
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(rgb).save(path, exif=exif.tobytes(), xmp=f"<rdf:Description {xmp}/>".encode(), quality=92)


def drone_photos(plants, folder, count=2, yaw_deg=0):
    flight = Flight(plants, [(0, 0, -4, 16, 0, -90), (count - 1, 0, 8 * count - 12, 16, 0, -90)])
    for n in range(count):
        angles = {"RelativeAltitude": 16, "GimbalYawDegree": yaw_deg, "GimbalPitchDegree": -90}
        save_photo(folder / f"DJI_{n}.JPG", flight.picture(n), TO_LONLAT.transform(*flight.pose(n)[:2]), **angles)
    return folder


def test_overlapping_drone_photos_are_merged_though_one_legs_yaw_is_reversed(run_colours, plants, tmp_path):
    places = [(0, -8), (0, 0), (0, 8), (12, 8), (12, 0), (12, -8)]
    flight = Flight(plants, [(n, *place, 16, 5, -90) for n, place in enumerate(places)], times_s=np.arange(6))
    for n in range(6):
        east, north = flight.pose(n)[:2] + np.random.default_rng(n).normal(0, 0.3, 2)
        angles = {"GimbalYawDegree": 5 if n < 3 else -175, "GimbalPitchDegree": -90}
        lonlat = TO_LONLAT.transform(east, north)
        save_photo(
            tmp_path / f"card/DJI_{n}.JPG", flight.picture(n), lonlat, second=3 * n, RelativeAltitude=16, **angles
        )
    result = run_colours(tmp_path / "card")
    centres = np.array([outline.centroid for _, outline in plants.patches])
    gaps_m = np.array([to_metres(finding.geometry).centroid.distance(centres) for finding in result.findings])
    assert len(set(gaps_m.argmin(1))) == len(result.findings) >= len(flight.patches_in_view(at_least_s=0.1))
    assert np.median(gaps_m.min(1)) < 0.8
    assert {finding.source for finding in result.findings} == {f"DJI_{n}.JPG" for n in range(6)}
    assert max(finding.looks for finding in result.findings) >= 2
    assert any("yaw of 3 photos" in note for note in result.notes)
    assert all((result.folder / finding.picture).exists() for finding in result.findings)


@pytest.mark.parametrize("error_deg", [27, 180])
def test_yaws_that_are_all_wrong_do_not_turn_the_map(plants, tmp_path, error_deg):
    photos = list(map(read_photo, sorted(drone_photos(plants, tmp_path, 3, yaw_deg=error_deg).iterdir())))
    trajectory = PhotoLocaliser(photos, uavpipe.Settings().camera, Intrinsics()).finish()
    assert trajectory.knows_outlines.all()
    assert np.abs((np.degrees(trajectory.poses[:, YAW]) + 180) % 360 - 180).max() < 1


def test_a_photo_that_matches_no_other_gives_points_whose_error_covers_a_reversed_yaw(run_colours, tmp_path):
    patch = shapely.Point(7, -1).buffer(0.5)
    result = run_colours(drone_photos(Ground([("red", patch)], 40), tmp_path / "card", 1, yaw_deg=180))
    (finding,) = result.findings
    assert to_metres(finding.geometry).distance(patch) < finding.position_error_m
    assert any("nothing confirms their heading" in note for note in result.notes)


def test_drone_photos_of_different_days_are_not_one_survey(run_colours, tmp_path):
    rgb = np.full((90, 120, 3), (60, 120, 40), np.uint8)
    for day in (12, 13):
        save_photo(tmp_path / f"card/{day}.jpg", rgb, (-47.8, -21.2), day=day, RelativeAltitude=16)
    with pytest.raises(uavpipe.InputError, match=r"2026-06-12 \(from 12.jpg\) and 2026-06-13 \(from 13.jpg\)"):
        run_colours(tmp_path / "card")
    assert not (tmp_path / "out").exists()


def test_phone_photos_stand_alone_upright_and_with_their_own_place(colour_weights, tmp_path):
    rgb = np.full((300, 400, 3), 110, np.uint8)
    cv2.rectangle(rgb, (20, 100), (220, 140), (225, 40, 40), -1)
    save_photo(tmp_path / "phone/a.jpg", rgb, (-47.8, -21.2))
    save_photo(tmp_path / "phone/b.jpg", np.rot90(rgb).copy(), orientation=6)
    (tmp_path / "phone/._a.jpg").write_text("a Mac's shadow file")
    (tmp_path / "phone/cut.jpg").write_bytes((tmp_path / "phone/a.jpg").read_bytes()[:2000])
    for _ in range(2):  # the second run must not take the first one's pictures for photos
        result = uavpipe.run(
            tmp_path / "phone", tmp_path / "phone/out", models=colour_weights, train_gsd=3e-4, overwrite=True
        )
    a, b = result.findings
    assert (a.source, a.geometry, a.area_m2) == ("a.jpg", shapely.Point(-47.8, -21.2), None)
    assert (b.source, b.geometry, b.position_error_m) == ("b.jpg", None, None)
    assert cv2.imread(str(result.folder / b.picture)).shape == cv2.imread(str(result.folder / a.picture)).shape
    assert (result.status, result.frames, "cut.jpg" in result.notes[0]) == ("partial", 2, True)
    assert json.loads((result.folder / "run.json").read_text())["findings"] == 2


def test_a_gimbal_past_the_nadir_is_the_same_attitude(tmp_path):
    angles = {"GimbalRollDegree": 180, "GimbalYawDegree": -135, "GimbalPitchDegree": -88}
    save_photo(tmp_path / "a.jpg", np.zeros((90, 120, 3), np.uint8), **angles)
    record = read_photo(tmp_path / "a.jpg").record
    assert (record.gimbal_yaw_deg, record.gimbal_pitch_deg, record.lat) == (45, -92, None)


@pytest.mark.parametrize(
    "xmp",
    [
        'Camera:AboveGroundAltitude="16.5" Camera:Yaw="30" Camera:Pitch="5.0" Camera:Roll="0"',
        "><Camera:AboveGroundAltitude>1081344/65536</Camera:AboveGroundAltitude><Camera:Pitch>4</Camera:Pitch>"
        "<drone-parrot:CameraPitchDegree>-85.0</drone-parrot:CameraPitchDegree><drone-parrot:CameraYawDegree>30<",
        'Sentera:AltimeterCalculatedAGL="16.5" Camera:Yaw="30" Camera:Pitch="5"',
    ],
    ids=["Pix4D's tags", "Parrot", "Sentera"],
)
@pytest.mark.parametrize("name", ["a.jpg", "a.HEIC"])
def test_other_makers_heights_and_angles_in_jpeg_and_heic(tmp_path, xmp, name):
    save_photo(tmp_path / name, np.full((90, 120, 3), (60, 120, 40), np.uint8), (-47.8, -21.2), 6, xmp=xmp)
    (photo,) = find_media(tmp_path).photos
    record = photo.record
    assert (record.rel_alt_m, record.gimbal_yaw_deg, record.gimbal_pitch_deg, record.lat) == (16.5, 30, -85, -21.2)
    assert photo.size_px == read_rgb(photo.path).shape[1::-1] == (90, 120)


def test_files_that_are_passed_over_are_counted_and_named(line, tmp_path):
    shutil.copytree(line[1].parent, tmp_path / "card")
    (tmp_path / "card/old").mkdir()
    for name in ("a.DNG", "b.dng", "track.gpx", "old/run.json", "old/report.html"):
        (tmp_path / "card" / name).write_text("text")
    notes = find_recordings([Footage(source=tmp_path / "card")], uavpipe.Settings()).notes
    assert [(note.split(",")[0], note.split(": ")[1]) for note in notes] == [
        ("Passed over 2 files", "a.DNG, b.dng."),
        ("Passed over 1 file", "track.gpx."),
    ]


def test_a_folder_with_nothing_readable_is_refused(colour_weights, tmp_path):
    (tmp_path / "in").mkdir()
    for cause in ("holds no video", "damaged"):
        with pytest.raises(uavpipe.InputError, match=cause):
            uavpipe.run(tmp_path / "in", tmp_path / "out", models=colour_weights, train_gsd=GSD_M)
        (tmp_path / "in/a.jpg").write_text("not a photo")
    assert not (tmp_path / "out").exists()


def test_tiles_grow_with_the_ground_and_a_dark_photo_costs_no_ground(run_colours, plants, tmp_path):
    results = []
    for count in (4, 13):
        flight = Flight(plants, [(0, 0, -12, 16, 0, -90), (count - 1, 0, 12, 16, 0, -90)], times_s=np.arange(count))
        for n in range(count):
            rgb, lonlat = flight.picture(n) // (14 if n == 4 else 1), TO_LONLAT.transform(*flight.pose(n)[:2])
            angles = {"RelativeAltitude": 16, "GimbalYawDegree": 0, "GimbalPitchDegree": -90}
            save_photo(tmp_path / f"{count}/DJI_{n}.JPG", rgb, lonlat, second=n, **angles)
        results.append(run_colours(tmp_path / str(count), tmp_path / f"out{count}"))
    sparse, dense = results
    assert dense.tiles < 1.4 * sparse.tiles
    assert dense.looked_at_m2["colours"] == pytest.approx(sparse.looked_at_m2["colours"], rel=0.03)
    assert len(dense.findings) == pytest.approx(len(sparse.findings), abs=3)


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 40), st.booleans()), min_size=1, max_size=25))
def test_shares_cover_what_any_usable_photo_shows_once(photos):
    footprints_m = {key: shapely.box(x, y, x + 30, y + 20) for key, (x, y, _) in enumerate(photos)}
    usable_m = [footprints_m[key] if is_usable else shapely.Polygon() for key, (*_, is_usable) in enumerate(photos)]
    shares_m = share_out(footprints_m, usable_m.__getitem__)
    covered_m = shapely.union_all(list(shares_m.values()), grid_size=1e-6)
    assert all((share_m - usable_m[key]).area < 1e-6 for key, share_m in shares_m.items())
    assert sum(each.area for each in shares_m.values()) == pytest.approx(covered_m.area, abs=1e-2)
    assert covered_m.area >= 0.95 * shapely.union_all(usable_m).area


def test_a_batch_surveys_each_day_of_a_folder_by_itself(plants, batch, tmp_path):
    flight = Flight(plants, [(0, 0, -8, 16, 0, -90), (2, 0, 8, 16, 0, -90)])
    (tmp_path / "cards").mkdir(exist_ok=True)
    for day, n in [(day, n) for day in (12, 19) for n in range(3)]:
        lonlat = TO_LONLAT.transform(*flight.pose(n)[:2])
        save_photo(tmp_path / f"cards/100/{day}-{n}.jpg", flight.picture(n), lonlat, 1, n, day, RelativeAltitude=16)
    batch()
    runs = [json.loads(path.read_bytes()) for path in tmp_path.glob("out/runs/*/run.json")]
    assert sorted((run["recorded"][:10], run["frames"]) for run in runs) == [("2026-06-12", 3), ("2026-06-19", 3)]
