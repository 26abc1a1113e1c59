import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from uavpipe import InputError
from uavpipe.apps.cli import main
from uavpipe.sources.srt import find_srt, srt_cues
from uavpipe.sources.telemetry import subtitles
from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.telemetry.record import Record
from uavpipe.sources.telemetry.sources import read_log


def parse_srt(text):
    return [subtitles.parse_record(*cue) for cue in srt_cues(text)]


def cue(lat=25.13, lon=102.75, height=16.0, start="00:01:02,500"):
    return (
        f'1\n{start} --> 00:01:02,533\n<font size="28">FrameCnt: 1, DiffTime: 33ms\n2026-06-12 09:30:00.000\n'
        f"[iso: 100] [focal_len: 24.00] [latitude: {lat:.6f}] [longitude: {lon:.6f}] "
        f"[rel_alt: {height:.3f} abs_alt: 1906.000] [gb_yaw: -20.5 gb_pitch: -89.9 gb_roll: 0.0] </font>\n\n"
    )


CLEAN = Record(62.5, 25.13, 102.75, 16, 1906, -20.5, -89.9, focal_35mm=24)
ONE_LINE = (
    "1\n00:01:02,500 --> 00:01:03,500\nF/5.6, SS 400, ISO 100, GPS (102.75, 25.13, 15), HOME (102.1, 25.2, 7.6m), "
    "D 698.70m, H 16.00m, H.S 3.00m/s, F.PRY (2.7°, -7.0°, 110.1°), G.PRY (-89.9°, 0.0°, -20.5°)\n"
)


@given(st.floats(0.01, 89), st.floats(-180, 180), st.floats(-50, 500), st.sampled_from([1, -1]))
def test_written_values_read_back(lat, lon, height, sign):
    (record,) = parse_srt(cue(sign * lat, lon, height))
    assert (record.lat, record.lon) == pytest.approx((sign * lat, lon), abs=1e-6)
    assert record.rel_alt_m == pytest.approx(height, abs=1e-3)


@pytest.mark.parametrize("text", [cue(), ONE_LINE])
def test_a_file_cut_anywhere_gives_no_wrong_value(text):
    (whole,) = parse_srt(text)
    assert (whole.lat, whole.lon, whole.rel_alt_m, whole.gimbal_yaw_deg) == (25.13, 102.75, 16, -20.5)
    for length in range(len(text)):
        for record in parse_srt(text[:length]):
            assert all(getattr(record, name) in (None, getattr(whole, name)) for name in Record.__slots__)


@pytest.mark.parametrize(
    ("text", "lat", "lon"),
    [
        ("HOME(1.5,2.5) GPS(-6.1120,36.6146,16) BAROMETER:1.9", 36.6146, -6.112),
        ("GPS(36.6146,-6.1120,0.0M) BAROMETER:0.3M", 36.6146, -6.112),
        ("GPS(N: 36.6146, W: 6.1120, 174.21m)", 36.6146, -6.112),
        ("GPS(E: 6.1120, S: 36.6146, 174.21m)", -36.6146, 6.112),
        ("RTK (-6,1120, 36,6146, 23), H 20,00m", 36.6146, -6.112),
        ("HOME(1.5,2.5) GPS(N/A,N/A,3) BAROMETER:1.9", None, None),
    ],
)
def test_the_form_tells_which_number_is_the_latitude(text, lat, lon):
    record = subtitles.parse_record(0, text)
    assert (record.lat, record.lon) == (lat, lon)


@given(st.text(), st.integers(0, len(cue())))
def test_junk_in_a_record_never_gives_an_impossible_position(junk, at):
    for record in parse_srt(cue()[:at] + junk + cue()[at:]):
        assert (record.lat, record.lon) == (None, None) or (abs(record.lat) <= 90 and abs(record.lon) <= 180)


@pytest.mark.parametrize(
    "saved",
    [
        cue().encode("utf-8-sig"),
        cue().encode("utf-16"),
        cue().replace("\n", "\r\n").encode(),
        cue().upper().encode(),
        cue().replace(".", ",").encode(),
        cue().replace(": ", " : ").replace("longitude", "longtitude").encode(),
        cue(start="0:01:02.5").encode(),
        ("Parcela São João\n\n\n" + cue()).encode("cp1252"),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    (tmp_path / "a.srt").write_bytes(saved)
    assert read_log(tmp_path / "a.srt").records == [CLEAN]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "is empty"), ("time,x,y\n", "not an SRT"), ("1\n00:00:01,000 --> 00:00:02,000\nHello\n", "no fields")],
)
def test_other_files_are_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "a.srt").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_log(tmp_path / "a.srt")


def test_zero_zero_is_no_fix():
    (record,) = parse_srt(cue(0, 0))
    assert (record.lat, record.lon, record.rel_alt_m) == (None, None, 16)


def test_the_log_is_found_in_any_letter_case(tmp_path):
    for name in ("dji_0001.Srt", "DJI_00011.SRT"):
        (tmp_path / name).touch()
    assert find_srt(tmp_path / "DJI_0001.MP4").name == "dji_0001.Srt"
    assert find_srt(tmp_path / "DJI_0002.MP4") is None


def test_repeated_positions_do_not_make_the_drone_lag():
    log = FlightLog([Record(frame / 30, lat=10 + frame // 3 * 1e-5, lon=20) for frame in range(60)])
    assert log.at(1.05).lat == pytest.approx(10 + 10.5e-5, abs=1e-9)
    assert log.at(1.96).lat == pytest.approx(10 + 19.6e-5, abs=1e-9)  # after the last fresh fix


def test_nothing_is_interpolated_across_a_gap_or_past_the_end():
    log = FlightLog([Record(time_s, lat=10 + time_s * 1e-4, lon=20) for time_s in (0, 1, 9, 10)])
    assert [log.at(time_s).lat is not None for time_s in (0.5, 5, 9.5, 12)] == [True, False, True, False]


def test_angles_are_interpolated_the_short_way_round():
    log = FlightLog([Record(0, 1, 179.9, gimbal_yaw_deg=170), Record(1, 1, -179.7, gimbal_yaw_deg=-150)])
    assert (log.at(0.5).lon, log.at(0.5).gimbal_yaw_deg) == pytest.approx((-179.9, -170))


def test_every_real_file_reads_right_through_probe(shared):
    folder = shared / "data/telemetry"
    files = json.loads((folder / "expected.json").read_text())["files"]
    assert len(files) >= 30
    # Nothing in this file says that its elevations are heights above the take-off point.
    for key in ("first_fix", "last"):
        converted = files["gpx/mini2_converted.gpx"][key]
        converted["rel_alt_m"], converted["abs_alt_m"] = None, converted["rel_alt_m"]
    for name, facts in files.items():
        report = json.loads(CliRunner().invoke(main, ["probe", str(folder / name), "--json"]).stdout)
        assert (report["records"], report["records_with_fix"]) == (facts["records"], facts["records_with_fix"]), name
        assert (report["first_fix"] is None) == (facts["first_fix"] is None), name
        for key in {"first_fix", "last_fix", "last"} & {key for key, value in facts.items() if value}:
            expected = {field: value for field, value in facts[key].items() if not field.endswith("_raw")}
            for field, value in expected.items():
                assert report[key][field] == pytest.approx(value, abs=1e-8 if "l" in field[:1] else 2e-3), (name, field)


@pytest.mark.parametrize(
    ("name", "lat", "lon", "abs_alt_m"),
    [
        ("ulog/cubeorange_short.ulg", 63.4170622, 10.4082151, 66.814),
        ("ulog/sitl_events.ulg", 47.3977418, 8.5455939, 487.99),
        ("ardupilot/plane_1s.BIN", -35.3626277, 149.1653034, 588.82),
    ],
)
def test_real_autopilot_logs(shared, name, lat, lon, abs_alt_m):
    first = FlightLog(read_log(shared / "data/telemetry" / name).records).first_fix
    assert (first.lat, first.lon) == pytest.approx((lat, lon), abs=1e-6)
    assert first.abs_alt_m == pytest.approx(abs_alt_m, abs=0.05)
