"""A field's state and trend in the batch's index and in season.csv."""

import re
from datetime import date, timedelta
from pathlib import Path

import pytest
import shapely
from stored import table, to_lonlat, write_fields
from synthetic_runs import FIELD_M, make_strip, write_run

from uavpipe.apps.batch import layout
from uavpipe.apps.batch.summary import Night, write_summary
from uavpipe.apps.batch.visits import Visit
from uavpipe.products.fields.boundaries import read_boundaries
from uavpipe.store.leaves import LeafSample, write_leaf_samples

FIRST_DAY = date(2027, 1, 1)
SOUTH_M = shapely.box(0, -50, 60, -10)


def make_patch(area_m2, class_name="yellowing", centre_m=(30, 20)):
    return class_name, shapely.Point(centre_m).buffer(area_m2**0.5 / 2, cap_style="square")


class Batch:
    """A batch directory with the fields North and South, to which visits are added one day apart."""

    def __init__(self, directory):
        self.output, self.visits = directory / "out", []
        self.fields = read_boundaries([write_fields(directory / "a.geojson", {"North": FIELD_M, "South": SOUTH_M})])
        layout.claim(self.output)

    def add_visit(self, *patches, seen_m=FIELD_M, is_dated=True, **values):
        run = write_run(self.output / f"runs/{len(self.visits)}", patches, seen_m, **values)
        day = FIRST_DAY + timedelta(len(self.visits)) if is_dated else None
        self.visits.append(Visit(run, day, (run,), to_lonlat(seen_m), True))
        return run

    def summarise(self):
        """Returns the text of each field's line in the index."""
        write_summary(Path("cards"), self.output, Night([], []), self.visits, self.fields)
        lines = re.findall("<summary><b.*?</summary>", (self.output / "index.html").read_text(), re.DOTALL)
        return [" ".join(re.sub("<.*?>", "", line).split()) for line in lines]

    def read_column(self, class_name, column):
        rows = table(self.output / "season.csv")
        return [row[column] for row in rows if (row["field"], row["class"]) == ("North", class_name)]


@pytest.fixture
def season(tmp_path):
    return Batch(tmp_path)


def test_a_field_that_was_not_measured_comes_first_and_is_never_better(season):
    season.add_visit(make_patch(200), gap_percent=20)
    season.add_visit(unmeasured_m={"canopy": FIELD_M, "greenness": FIELD_M}, gap_percent=2, cover_percent=90)
    season.add_visit(make_patch(900, centre_m=(30, -30)), seen_m=SOUTH_M)
    north, south = season.summarise()
    assert north.startswith("North Not measured: yellowing, purpling, pale (")
    assert south.startswith("South 38% yellowing")
    assert season.read_column("yellowing", "percent")[1] == ""
    assert season.read_column("yellowing", "measured_percent") == ["100.0", "0.0"]
    assert season.read_column("yellowing", "trend") == ["", "not measured"]
    assert "better" not in (season.output / "season.csv").read_text()


def test_a_small_finding_on_little_measured_ground_does_not_lower_a_fields_rank(season):
    patches = make_patch(4, centre_m=(5, 10)), make_patch(4, "purpling", (5, 30))
    season.add_visit(*patches, unmeasured_m={"canopy": make_strip(20, 100)})
    season.add_visit(make_patch(900, centre_m=(30, -30)), seen_m=SOUTH_M)
    assert season.summarise()[0].startswith("North 0.83% yellowing (20% measured)")


def test_a_visit_that_grazes_a_field_does_not_replace_its_state(season):
    season.add_visit(make_patch(384))
    season.add_visit(seen_m=shapely.box(0, -50, 60, 4.8))
    assert season.summarise() == ["North 16% yellowing 2027-01-01", "South Nothing found 2027-01-02"]
    assert season.read_column("yellowing", "is_state") == ["true", "false"]
    assert (season.output / "index.html").read_text().count("only 12% of it was seen") == 1


@pytest.mark.parametrize(
    ("areas_m2", "expected_trend", "expected_since"),
    [
        ((150, 180, 216), "worse", "2027-01-01"),
        ((10, 200, 200), "worse", "2027-01-01"),
        ((50, 100, 200), "worse", "2027-01-02"),
        ((50, 400, 200), "worse", "2027-01-01"),
        ((400, 100, 100), "better", "2027-01-01"),
        ((100, 110, 105), "no change", "2027-01-02"),
    ],
)
def test_a_trend_compares_with_all_earlier_dates(season, areas_m2, expected_trend, expected_since):
    for area_m2 in areas_m2:
        season.add_visit(make_patch(area_m2), model_names=["canopy"])
    season.summarise()
    trend, since = (season.read_column("yellowing", column)[-1] for column in ("trend", "since"))
    assert (trend, since) == (expected_trend, expected_since)


@pytest.mark.parametrize(
    ("later", "worse_series"),
    [
        ({"gap_percent": 15}, "row_gaps"),
        ({"cover_percent": 45}, "crop_cover"),
        ({"patches": [make_patch(300)]}, "yellowing"),
    ],
)
def test_a_symptom_is_not_better_where_the_crop_died_or_turned_yellow(season, later, worse_series):
    season.add_visit(make_patch(300, "thin"), gap_percent=10)
    values = {"gap_percent": 10} | later
    season.add_visit(*values.pop("patches", []), **values)
    (line,) = season.summarise()
    assert f"{worse_series.replace('_', ' ')}, worse since 2027-01-01" in line
    assert (season.read_column(worse_series, "trend")[1], season.read_column("thin", "trend")[1]) == ("worse", "")


def test_a_field_is_not_better_unless_its_ground_was_measured_again(season):
    season.add_visit(make_patch(200, centre_m=(15, 20)), make_patch(200, centre_m=(50, 20)))
    season.add_visit(seen_m=make_strip(0, 60))
    assert season.summarise() == ["North Nothing found (60% measured) 2027-01-02"]
    assert season.read_column("yellowing", "trend") == ["", ""]


def test_an_undated_visit_makes_no_trend_and_stays_visible(season):
    season.add_visit(make_patch(48))
    season.add_visit(make_patch(480), is_dated=False)
    assert season.summarise() == ["North 20% yellowing undated", "North 2% yellowing 2027-01-01"]
    assert (season.read_column("yellowing", "day"), season.read_column("yellowing", "trend")) == (
        ["", "2027-01-01"],
        ["", ""],
    )


def test_fields_sort_by_leaf_incidence(season):
    season.add_visit(make_patch(240))
    point_m = shapely.Point(30, -30)
    run = season.add_visit(
        *[("rust", point_m)] * 2, seen_m=point_m.buffer(1), model_names=["leaf"], source_kind="photos"
    )
    lon, lat = to_lonlat(point_m).coords[0]
    samples = [
        LeafSample(photo="a.jpg", healthy_leaves=1 - len(ids), finding_ids=ids, lat=lat, lon=lon)
        for ids in ((1,), (2,), (), ())
    ]
    write_leaf_samples(run, samples)
    assert season.summarise() == ["South 2 rust 50% diseased leaves 2027-01-02", "North 10% yellowing 2027-01-01"]
