from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega

from uavpipe import InputError
from uavpipe.sources.telemetry.sources import read_log

PLAIN = "time,lat,lon,height\n0,25.13,-102.75,15.24\n0.5,25.1301,-102.75,15.24\n1,25.1302,-102.75,15.24\n"
LATS = ("25.13", "25.1301", "25.1302")


def table(header, times, rest="-102.75,15.24"):
    return "\n".join([header, *(f"{time},{lat},{rest}" for time, lat in zip(times, LATS, strict=True))]) + "\n"


def read(tmp_path, text):
    (tmp_path / "log.csv").write_bytes(text.encode("utf-8-sig"))
    return read_log(tmp_path / "log.csv")


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t").upper().replace("\n", "\r\n"),
        "sep=,\nNorth field, 12 June\n,,,\n" + PLAIN.replace("\n0.5", "\n,,,\n\n0.5") + "Total,75.39,-308.25,45.72\n",
        PLAIN + "1.5,25.1",
        PLAIN.replace("15.24", "50 ft"),
        table("Time (ms), Latitude, Longitude, Height [ft]", ['"1,000"', '"1,500"', '"2,000"'], "102.75 W,50"),
        table("timestamp,lat,lng,rel_alt_m", [1781256600000, 1781256600500, 1781256601000]),
        table("timestamp,lat,lon,height", ["2026-06-12T23:59:59.5Z", "2026-06-13T00:00:00Z", "2026-06-13T00:00:00.5Z"]),
        table("CUSTOM.updateTime,OSD.latitude,OSD.longitude,OSD.height [m]", ["59:59.5", "00:00.0", "00:00.5"]),
        table("time,lat,lon,height", ["12:59:59.5 PM", "1:00:00.0 PM", "1:00:00.5 PM"]),
        table("time(millisecond),latitude,longitude,altitude(feet),isTakingVideo", [0, 500, 1000], "-102.75,50,1"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    records = read(tmp_path, text).records
    assert [record.time_s - records[0].time_s for record in records] == pytest.approx([0, 0.5, 1])
    assert [(r.lat, r.lon, round(r.rel_alt_m, 3)) for r in records] == [(float(lat), -102.75, 15.24) for lat in LATS]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN.replace("25.1301", "25.130.1"), "line 3: '25.130.1' under lat is not a number"),
        (PLAIN.replace("25.1", "251"), "line 2: .* not in degrees"),
        (PLAIN.replace(".", ","), "decimal commas"),
        (PLAIN.replace("time", "speed"), "no time column"),
        (table("time,lat,lon,height", [0, 500, 1000]), "has no unit"),
        (table("datetime,lat,lon,height", ["29-08-17 5:07"] * 3), "has no seconds"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_date_that_reads_two_ways_keeps_both(tmp_path):
    log = read(tmp_path, table("datetime(utc),lat,lon,height", [f"01/02/2026 9:30:0{second}" for second in range(3)]))
    assert log.zero_clocks == (datetime(2026, 1, 2, 9, 30, tzinfo=UTC), datetime(2026, 2, 1, 9, 30, tzinfo=UTC))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.integers(0, len(PLAIN)), st.integers(0, 20), st.text('019-.,;:e"/ \n', max_size=12))
def test_a_mangled_table_is_read_or_refused(tmp_path, start, length, junk):
    try:
        records = read(tmp_path, PLAIN[:start] + junk + PLAIN[start + length :]).records
    except InputError as error:
        assert "log.csv" in str(error)
    else:
        assert all(record.lat is None or (abs(record.lat) <= 90 and abs(record.lon) <= 180) for record in records)


def test_a_ground_stations_log_has_no_position_without_a_fix(tmp_path):
    link, data = ardupilotmega.MAVLink(None, 1, 1), b""
    for second, fix_type in enumerate([1, 3, 3]):
        status = link.gps_raw_int_encode(0, fix_type, 0, 0, 0, 0, 0, 0, 0, 9)
        place = link.global_position_int_encode(0, 251300000 + second, -1027500000, 500_000, 16_000, 0, 0, 0, 9000)
        data += b"".join(((1781256600 + second) * 10**6).to_bytes(8) + each.pack(link) for each in (status, place))
    (tmp_path / "a.tlog").write_bytes(data)
    log = read_log(tmp_path / "a.tlog")
    assert [(r.time_s, r.lat, r.rel_alt_m, r.body_yaw_deg) for r in log.records[:2]] == [
        (0, None, 16, 90),
        (1, 25.1300001, 16, 90),
    ]
    assert log.zero_clocks == (datetime(2026, 6, 12, 9, 30, tzinfo=UTC),)


@pytest.mark.parametrize("name", ["ulog/cubeorange_short.ulg", "ardupilot/plane_1s.BIN"])
def test_a_binary_log_with_only_its_start_is_refused(shared, tmp_path, name):
    (tmp_path / "cut").write_bytes((shared / "data/telemetry" / name).read_bytes()[:300])
    with pytest.raises(InputError, match="cut"):
        read_log(tmp_path / "cut")
