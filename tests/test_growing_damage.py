"""As damage spreads over a field, its figures never improve and its prescription never falls, or it is not measured."""

from itertools import pairwise

import numpy as np
import pytest
import shapely
from stored import table
from test_crop import write_boundaries

import uavpipe
from simulate import colours
from simulate.field import cane_field
from simulate.orthomosaic import write_orthomosaic
from simulate.patches import Patch
from simulate.young import young_stand

SIDE_M, PIXEL_M, SEED = 30, 0.06, 1
FIELD_M = shapely.box(0, 0, SIDE_M, SIDE_M)
# The leaf colour, the classes that the damage may be reported as, and the damaged shares of the field.
DAMAGE = {
    "yellow": (colours.SYMPTOMS["yellowing"][1], ["yellowing", "pale"], (0, 0.25, 0.6, 0.9, 1)),
    "pale": ((140, 165, 75), ["pale"], (0, 0.25, 0.6, 0.93, 1)),
    "dead": ((110, 100, 98), ["thin"], (0, 0.3, 0.6, 0.9, 1)),
}


def render_field(leaf_rgb):
    """Return the seeded field of young cane, with all its leaves in `leaf_rgb`."""
    patch = Patch("damage", FIELD_M.buffer(9), np.divide(leaf_rgb, 255), severity=1.5, fade_m=0.1)
    stand = young_stand((SIDE_M, SIDE_M), SEED, gaps_per_m=0.01, leaf_share=0.7, weeds_per_m2=0)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("simulate.field.scatter_patches", lambda *_: [patch])
        return cane_field((SIDE_M, SIDE_M), PIXEL_M, SEED, leaves=stand.leaves).rgb


@pytest.fixture(scope="module")
def healthy_rgb():
    return render_field((90, 135, 75))


def measure_state(directory, rgb, class_names, models):
    """Return the affected percentage, the product's amount and the gap percentage. None is "not measured"."""
    rates_path = directory / "rates.yaml"
    rates_path.write_text(
        f"{{product: Urea, classes: {class_names}, unit: kg/ha, rates: {{low: 80, medium: 120, high: 160}}}}"
    )
    result = uavpipe.run(
        write_orthomosaic(directory / "map.tif", rgb, PIXEL_M),
        directory / "out",
        models=models,
        fields=write_boundaries(directory / "field.geojson", {"North": FIELD_M}),
        rates=rates_path,
        overwrite=True,
    )
    assert "purpling" not in {finding.class_name for finding in result.findings}
    percents = [figures.percent for figures in result.fields[1].classes.values() if figures.name in class_names]
    amounts_path = result.folder / "prescription/amounts.csv"
    gap_percent = table(result.folder / "crop.csv")[1]["gap_percent"]
    return {
        "percent": None if None in percents else sum(percents),
        "amount": sum(float(row["amount"]) for row in table(amounts_path)) if amounts_path.exists() else None,
        "gap_percent": float(gap_percent) if gap_percent else None,
    }


@pytest.mark.parametrize("damage", DAMAGE)
def test_growing_damage_never_reads_as_an_improvement(healthy_rgb, tmp_path, damage):
    leaf_rgb, class_names, shares = DAMAGE[damage]
    damaged_rgb, states = render_field(leaf_rgb), []
    models = ["cover", "greenness", "rows", *([] if damage == "pale" else ["canopy"])]
    for share in shares:
        column_count = round(share * SIDE_M / PIXEL_M)
        rgb = np.hstack([damaged_rgb[:, :column_count], healthy_rgb[:, column_count:]])
        states.append(measure_state(tmp_path, rgb, class_names, models))

    assert [state["percent"] for state in states[:3]] == pytest.approx([100 * share for share in shares[:3]], abs=8)
    assert states[0]["amount"] == 0 < states[1]["amount"]
    for figure in ("percent", "amount", *(["gap_percent"] if damage == "dead" else [])):
        measured = [state[figure] for state in states if state[figure] is not None]
        assert all(later >= earlier for earlier, later in pairwise(measured)), (figure, states)
    assert (states[-1]["percent"], states[-1]["amount"]) == (None, None)
