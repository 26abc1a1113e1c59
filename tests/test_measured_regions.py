"""Figures, headlines and prescriptions rest on the ground that was measured, and state its share."""

import json
import re

import pytest
import shapely
from stored import command, decide, read_shapefile, table, write_fields
from synthetic_runs import FIELD_M, GROUND, MODELS, make_strip, to_ground, write_run

import uavpipe
from uavpipe.api import choose_settings
from uavpipe.apps.batch.method import Method
from uavpipe.apps.cli.summary import format_summary
from uavpipe.apps.review.approvals import ApprovalRequest, list_approvals, set_approval
from uavpipe.apps.review.server import serving_review
from uavpipe.apps.review.session import open_session
from uavpipe.field_day.combine import combine
from uavpipe.field_day.merge import merge_runs
from uavpipe.products.fields.rates import Rates
from uavpipe.products.fields.report_options import ReportOptions
from uavpipe.products.publish import report_data
from uavpipe.settings import Settings
from uavpipe.store.coverage import Reason
from uavpipe.store.leaves import LeafSample, write_leaf_samples
from uavpipe.store.manifest import read_manifest
from uavpipe.store.run import read_run, write_unverified_heading

SHIFT = "The whole field looks yellower than a usual crop."
SHIFTED = {"unmeasured_m": {"canopy": FIELD_M, "greenness": FIELD_M}, "observations": [SHIFT]}
PATCH = ("yellowing", shapely.box(10, 10, 20, 20))


def publish(run, class_name=None, more_rates="", fields_m=None, status=0):
    """Runs `uavpipe report` with FIELD_M as North, unless `fields_m` is given, and returns its output."""
    fields_m = {"North": FIELD_M} if fields_m is None else fields_m
    options = ["--field", write_fields(run.parent / "fields.geojson", fields_m)] if fields_m else []
    if class_name:
        rates = f"{{{more_rates}none: 60, low: 80, medium: 120, high: 160}}"
        (run.parent / "rates.yaml").write_text(f"product: Urea\nclasses: {class_name}\nunit: kg/ha\nrates: {rates}")
        options += ["--rates", run.parent / "rates.yaml"]
    return command("report", run, *options, status=status)


def read_rate(run, x_m, y_m):
    (path,) = run.glob("prescription/Rx/*.shp")
    return sum(values["RATE"] for shape, values in read_shapefile(path) if shape.contains(shapely.Point(x_m, y_m)))


def read_page_text(run, pattern="<h1>.*?</h1>"):
    return re.sub("<.*?>", "", re.search(pattern, (run / "report.html").read_text(), re.DOTALL)[0])


def test_gaps_state_the_share_of_the_field_whose_rows_were_measured(tmp_path):
    unmeasured_m = {"rows": make_strip(50, 100)}
    run = write_run(tmp_path / "run", [PATCH], unmeasured_m=unmeasured_m, reason=Reason.CLOSED_CANOPY, gap_percent=11)
    publish(run)
    row = table(run / "crop.csv")[1]
    columns = ("gap_percent", "measured_percent", "gap_measured_percent", "cover_measured_percent")
    assert [float(row[column]) for column in columns] == pytest.approx([11, 50, 50, 100], abs=0.5)
    assert "North: 4.2% yellowing, 11% gaps (50% measured)" in read_page_text(run)
    assert uavpipe.load(run).fields[1].stand.gap_measured_percent == pytest.approx(50, abs=0.1)


def test_a_percentage_is_of_the_measured_ground(tmp_path):
    run = write_run(tmp_path / "run", [PATCH], unmeasured_m={"canopy": make_strip(60, 100)}, reason=Reason.POOR_IMAGE)
    publish(run)
    for row in (row for row in table(run / "summary.csv") if row["class"] == "yellowing"):
        values = [float(row[column]) for column in ("looked_at_m2", "percent", "measured_percent")]
        assert values == pytest.approx([2400, 100 * 100 / 1440, 60], rel=0.01)
    summary = format_summary(uavpipe.load(run))
    assert "North: 6.9% yellowing (60% measured)" in summary
    assert "canopy 60%, cover 100%" in summary


@pytest.mark.parametrize("fields_m", [{"North": FIELD_M}, {}])
@pytest.mark.parametrize(("class_name", "more_rates"), [("yellowing", ""), ("pale", "not_seen: 0, ")])
def test_a_colour_shift_of_the_whole_field_gets_no_prescription(tmp_path, fields_m, class_name, more_rates):
    run = write_run(tmp_path / "run", model_names=("canopy", "greenness"), **SHIFTED)
    output = publish(run, class_name, more_rates, fields_m, status=3)
    assert f"{class_name} was not measured, because of {Reason.COLOUR_SHIFT.description}" in output
    assert "Saving" not in output
    assert not (run / "prescription").exists()
    assert {(row["percent"], row["measured_percent"]) for row in table(run / "summary.csv")} == {("", "0.0")}
    assert f": not measured ({Reason.COLOUR_SHIFT.description})" in read_page_text(run)
    assert "Findings: none" not in format_summary(uavpipe.load(run))


def test_a_rate_for_unseen_ground_does_not_allow_a_map_of_a_mostly_shifted_field(tmp_path):
    run = write_run(tmp_path / "run", unmeasured_m={"canopy": make_strip(10, 100)}, observations=[SHIFT])
    assert "measured on only 10% of it" in publish(run, "yellowing", "not_seen: 0, ", status=3)


def test_unmeasured_fields_come_first_and_grazed_ones_do_not(tmp_path):
    fields_m = {"Sick": make_strip(0, 45), "Shifted": make_strip(50, 90), "Grazed": make_strip(95, 200)}
    unmeasured_m = {"canopy": make_strip(48, 92)}
    run = write_run(tmp_path / "run", [PATCH], unmeasured_m=unmeasured_m, observations=[SHIFT])
    publish(run, fields_m=fields_m)
    assert read_page_text(run, "<li><b.*?(?=</ul>)").replace("; walk this place", "").split("Sick: ") == [
        f"Shifted: yellowing and purpling not measured ({Reason.COLOUR_SHIFT.description})",
        "9.3% yellowingGrazed: not measured (only 4.8% of it was seen)",
    ]


def test_close_ups_with_no_leaf_are_not_measured(tmp_path):
    run = write_run(tmp_path / "run", model_names=["leaf"], source_kind="photos")
    for healthy_leaves, expected_state in ((0, "not measured (no leaf was seen)"), (3, "nothing found")):
        write_leaf_samples(run, [LeafSample(photo="a.jpg", healthy_leaves=healthy_leaves)])
        assert uavpipe.load(run).fields[0].state == expected_state


def test_unmeasured_ground_in_a_field_gets_no_rate_and_no_saving(tmp_path):
    run = write_run(tmp_path / "run", [PATCH], unmeasured_m={"canopy": make_strip(85, 100)}, reason=Reason.POOR_IMAGE)
    assert "was not measured, and gets none" in publish(run, "yellowing")
    assert [read_rate(run, x_m, 15) for x_m in (15, 40, 56)] == [160, 60, 0]
    whole = table(run / "prescription/amounts.csv")[-1]
    assert float(whole["measured_percent"]) == pytest.approx(85, abs=0.1)
    expected_saving = 160 * 0.85 * 0.24 - float(whole["amount"])
    assert float(whole["saving"]) == pytest.approx(expected_saving, abs=0.1)
    publish(run, "yellowing", "not_seen: 70, ")
    assert read_rate(run, 56, 15) == 70
    assert float(table(run / "prescription/amounts.csv")[-1]["saving"]) == pytest.approx(expected_saving, abs=0.1)


def test_the_rectangle_around_a_diagonal_flight_gets_no_rate(tmp_path):
    seen_m = shapely.LineString([(0, 0), (80, 80)]).buffer(12, cap_style="flat")
    run = write_run(tmp_path / "run", [PATCH], seen_m, model_names=["canopy"])
    publish(run, "yellowing", fields_m={})
    assert [read_rate(run, *point_m) for point_m in ((60, 60), (70, 10), (10, 70))] == [60, 0, 0]
    treated_ha = sum(
        float(row["hectares"]) for row in table(run / "prescription/amounts.csv") if float(row["rate"] or 0)
    )
    assert treated_ha == pytest.approx(seen_m.area / 1e4, rel=0.01)


def test_yellow_ground_counts_for_rates_on_pale(tmp_path):
    run = write_run(tmp_path / "run", [PATCH])
    assert "not all of its findings are checked" in publish(run, "pale")
    assert read_rate(run, 15, 15) == 160
    decide(run, lambda finding: "accepted")
    assert "DRAFT" not in publish(run, "pale")


@pytest.mark.parametrize("patches", [[], [PATCH]])
def test_a_prescription_with_no_finding_is_a_draft_until_it_is_approved(tmp_path, patches):
    run = write_run(tmp_path / "run", patches, model_names=["canopy"])
    decide(run, lambda finding: "rejected")
    fields_m = {"West": make_strip(0, 50), "East": make_strip(50, 100)}
    assert publish(run, "yellowing", fields_m=fields_m).count("DRAFT: it rests on no finding") == 2
    west, east = (approval["key"] for approval in list_approvals(read_run(run)))
    for key, is_approved, expected_names in (
        (west, True, ["rx1_west_urea", "rx2_DRAFT_east_urea"]),
        (east, True, ["rx1_west_urea", "rx2_east_urea"]),
        (west, False, ["rx1_DRAFT_west_urea", "rx2_east_urea"]),
    ):
        set_approval(read_run(run), ApprovalRequest(key=key, is_approved=is_approved))
        command("report", run)
        assert sorted(path.stem for path in run.glob("prescription/Rx/*.shp")) == expected_names
    assert publish(run, "purpling", fields_m=fields_m).count("DRAFT") == 2
    with pytest.raises(uavpipe.InputError, match="key 'unknown'"):
        set_approval(read_run(run), ApprovalRequest(key="unknown", is_approved=True))


def test_the_review_page_approves_a_prescription_with_no_finding(tmp_path, visit):
    run = write_run(tmp_path / "run", model_names=["canopy"])
    publish(run, "yellowing")
    with open_session(run, pytest.fail) as session, serving_review(session, 0) as address:
        page = visit(address)
        page.get_by_role("button", name="Approve: I have checked that there is no yellowing").click()
        page.get_by_role("button", name="Withdraw the approval").wait_for()
        page.close()
    assert [path.stem for path in run.glob("prescription/Rx/*.shp")] == ["rx1_north_urea"]


def test_ground_with_an_unverified_heading_gets_no_rate(tmp_path):
    run = write_run(tmp_path / "run", [PATCH], model_names=["canopy"])
    write_unverified_heading(run, to_ground(FIELD_M.buffer(1)), GROUND)
    assert "heading is unverified" in publish(run, "yellowing", "not_seen: 0, ", status=3)
    assert "4.2% yellowing" in read_page_text(run)


@pytest.mark.parametrize("has_boundary", [True, False])
def test_the_amount_never_falls_as_the_damage_grows(tmp_path, has_boundary):
    """From 60%, the damaged ground is not measured instead of being a finding."""
    fields = [write_fields(tmp_path / "fields.geojson", {"North": FIELD_M})] if has_boundary else []
    options = ReportOptions.from_files(fields, [], Settings().zones)
    rates = Rates(product="Urea", classes="pale", unit="kg/ha", rates={"low": 80, "medium": 120, "high": 160})
    totals = []
    for damage_percent in (10, 30, 50, 60, 80, 100):
        damaged_m = make_strip(0, damage_percent)
        state = {"patches": [("pale" if damage_percent < 30 else "yellowing", damaged_m)]}
        if damage_percent >= 60:
            state = {"unmeasured_m": {"canopy": damaged_m, "greenness": damaged_m}}
        run = read_run(write_run(tmp_path / str(damage_percent), **state))
        totals += [
            each.prescription.total for each in report_data(run, options.model_copy(update={"rates": [rates]})).maps
        ]
    assert len(totals) == 3
    assert totals == sorted(totals)


def test_a_batch_repeats_the_runs_of_an_earlier_method_version(tmp_path):
    method, run = Method.of(choose_settings(None, (), (), None, {})), write_run(tmp_path / "run")
    manifest = read_manifest(run).model_copy(
        update={"models": [m.model_copy(update={"tiles": 1}) for m in method.models]}
    )
    assert method.made(manifest)
    for name in ("canopy", "rows"):
        values = manifest.model_dump(mode="json")
        del next(model for model in values["models"] if model["name"] == name)["method_version"]
        (run / "run.json").write_text(json.dumps(values))
        assert not method.made(read_manifest(run))
    assert MODELS["leaf"].method_version == 1


def test_a_merged_finding_is_shown_by_its_largest_view(tmp_path):
    patch_m = shapely.box(28, 10, 45, 25)
    runs = [
        read_run(write_run(tmp_path / name, [("yellowing", patch_m & seen_m)], seen_m, confidence=confidence))
        for name, seen_m, confidence in (("west", make_strip(0, 50), 0.99), ("east", make_strip(40, 100), 0.8))
    ]
    (finding,) = merge_runs(runs, set()).findings
    assert (finding.seen_as, finding.confidence) == ("east/1 west/1", 0.99)
    assert finding.area_m2 == pytest.approx(patch_m.area, rel=0.02)


@pytest.mark.parametrize("origin", [None, GROUND.origin])
def test_the_observation_of_one_recording_stays_its_own(tmp_path, origin):
    normal = read_run(write_run(tmp_path / "normal", [PATCH]))
    shifted = read_run(write_run(tmp_path / "shifted", notes=[SHIFT], origin=origin, **SHIFTED))
    manifest = combine([normal, shifted], [], tmp_path / "both", tmp_path / "both")
    assert (manifest.observations, manifest.notes) == ([], [f"shifted.tif: {SHIFT}"])
    assert combine([shifted, shifted], [], tmp_path / "twice", tmp_path / "twice").observations == [SHIFT]
