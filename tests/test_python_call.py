import geopandas
import pytest
import shapely
from stored import command, decide, table, write_fields

import uavpipe


def test_a_stored_result_is_loaded_with_its_review_and_goes_into_geopandas(first_run, finished, tmp_path):
    assert uavpipe.load(first_run.folder) == first_run
    decide(finished, lambda finding: finding.class_name == "blue" and "rejected")
    command("report", finished, "--field", write_fields(tmp_path / "a.json", {"A": shapely.box(-50, -50, 50, 50)}))
    result = uavpipe.load(finished)
    findings, zones = (geopandas.GeoDataFrame.from_features(each, crs=4326) for each in (result.findings, result.zones))
    assert list(findings["id"]) == [int(row["id"]) for row in table(finished / "findings.csv")]
    assert (set(findings["class_name"]), set(zones["field"])) == ({"red"}, {"A"})
    found_m2 = findings.to_crs(findings.estimate_utm_crs()).union_all().area
    assert result.fields[1].classes["red"].area_m2 == pytest.approx(found_m2, rel=0.01)


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(run_colours, line, finished, colour_weights):
    with pytest.raises(uavpipe.InputError, match="with output=, or add overwrite=True"):
        run_colours(line[1], finished)
    with pytest.raises(uavpipe.InputError, match="Give train_gsd=:"):
        run_colours(line[1], train_gsd=())
    assert "Give --train-gsd:" in command("run", line[1], "--model", colour_weights, status=2)
    with pytest.raises(uavpipe.InputError, match="not a run folder"):
        uavpipe.load(finished.parent)
