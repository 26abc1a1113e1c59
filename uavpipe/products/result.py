"""A run's result, as Python programs get it."""

from dataclasses import replace
from pathlib import Path

from uavpipe.models.card import provenance
from uavpipe.products.exports.layers import published_zones
from uavpipe.products.fields.figures import compute_measured_percent, get_seen_coverage
from uavpipe.products.report.data import ReportData
from uavpipe.products.report.sentences import describe_state
from uavpipe.results import FieldFigures, Finding, RunResult
from uavpipe.store import names
from uavpipe.store.coverage import looked_at_m2
from uavpipe.store.manifest import Manifest
from uavpipe.store.placed_decisions import uncarried_notes


def bare_result(folder: Path, manifest: Manifest, findings: list[Finding]) -> RunResult:
    """Give what a run's manifest and findings tell."""
    used = [model for model in manifest.models if model.tiles and not model.is_crop_analysis]
    return RunResult(
        folder=folder,
        status=manifest.status,
        frames=manifest.frames,
        tiles=manifest.tiles,
        findings=findings,
        looked_at_m2=looked_at_m2(folder),
        provenance={model.name: text for model in used if (text := provenance(model.trained_on, model.tested_on))},
        warning=manifest.warning,
        observations=manifest.observations,
        notes=manifest.notes + uncarried_notes(folder),
        seconds=manifest.seconds,
    )


def full_result(report: ReportData, manifest: Manifest) -> RunResult:
    """Give a run's result with its zones, layers, places and figures by field."""
    run = report.reviewed.run
    result = bare_result(run.folder, manifest, report.reviewed.findings)
    stands = {each.field: each for each in report.crop_figures}
    fields = [
        FieldFigures(
            name=table.field.name if table.field else None,
            area_m2=table.field.outline_m.area if table.field else None,
            looked_at_m2=table.looked_at_m2,
            classes={each.name: each for each in table.classes},
            stand=stands.get(table.field.name if table.field else None),
            state=describe_state(report, table) if not table.field or table.field.kind == "field" else None,
            unmeasured_classes=table.unmeasured_classes,
        )
        for table in report.figures
    ]
    seen = get_seen_coverage(run)
    return replace(
        result,
        measured_percent={
            model.name: compute_measured_percent(run.coverages[model.name], None, seen)
            for model in manifest.models
            if model.tiles
        },
        notes=result.notes + report.remarks,
        zones=published_zones(run.ground, report.zones),
        layers={name: run.folder / names.layer_name(name) for name in report.layers},
        fields=fields,
        places=report.places,
    )
