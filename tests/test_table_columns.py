"""Hemispheres in column titles, and observation columns that share a meaning."""

import pytest
import shapely

from uavpipe.products.fields.observations import read_observations
from uavpipe.sources.telemetry.table import LAT, LON, read_table


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Latitude (S),Longitude (W)", "21.2,47.8", (-21.2, -47.8)),
        ("Latitude (°S),Longitude [deg W]", "21.2,47.8", (-21.2, -47.8)),
        ("Latitude (ºS),Longitude (O)", "21.2,47.8", (-21.2, -47.8)),
        ("lat_s,lon_w", "21.2,47.8", (-21.2, -47.8)),
        ("GPS Latitude South,Long. (decimal degrees west)", "21.2,47.8", (-21.2, -47.8)),
        ("Latitude (Sul),Longitude (E)", "21.2,47.8", (-21.2, 47.8)),
        ("Latitude (S),Longitude (W)", "-21.2,-47.8", (-21.2, -47.8)),
        ("Latitude (S),Longitude (W)", "21.2 N,47.8E", (21.2, 47.8)),
        ("Latitude (N),Longitude (o)", "-21.2,47.8", (-21.2, 47.8)),
        ("Latitude (N/S),Longitude (-W)", "21.2,47.8", (21.2, 47.8)),
        ("Latitude,N/S,Longitude,E/W", "21.2,S,47.8,W", (-21.2, -47.8)),
        ("GPSLatitude,GPSLatitudeRef,GPSLongitude,GPSLongitudeRef", "21.2,South,47.8,East", (-21.2, 47.8)),
    ],
)
def test_a_stated_hemisphere_sets_the_sign(tmp_path, header, row, expected):
    (path := tmp_path / "a.csv").write_text(f"{header}\n{row}\n", encoding="utf-8")
    table = read_table(path, path.read_text("utf-8"))
    assert (table.column(*LAT).numbers()[0], table.column(*LON).numbers()[0]) == expected
    assert shapely.from_wkt(read_observations(path)[0].wkt).coords[0] == expected[::-1]


def test_no_observation_column_or_row_is_lost(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "note,lat,lon,class,diagnosis,lab,result,date,time\nTotal loss,1,2,rust,smut,Agrolab,N 1.2%,2026-04-10,10:30\n"
    )
    (note,) = read_observations(path)
    assert (note.class_name, note.lab_result, note.observed) == ("rust", "N 1.2%", "2026-04-10")
    assert note.note == "Total loss; diagnosis: smut; lab: Agrolab; time: 10:30"
