"""The zones and fields whose findings can be decided at once."""

from typing import Any

import numpy as np
import shapely

from uavpipe.products.report.data import ReportData
from uavpipe.products.report.map_data import rings_cm


def decision_groups(report: ReportData) -> list[dict[str, Any]]:
    """List the zones, numbered as in the report and with their outlines, and then the fields, each with its ids."""
    reviewed, run = report.reviewed, report.reviewed.run
    placed = [finding for finding in reviewed.findings if finding.geometry and finding.review != "drawn"]
    shapes_m = np.array([run.shapes_m[finding.id] for finding in placed], object)
    shapes, middles = shapely.STRtree(shapes_m), shapely.STRtree(shapely.point_on_surface(shapes_m))
    zones = []
    for number, zone in enumerate(report.zones, 1):
        inside = (placed[row] for row in middles.query(zone.outline_m, "intersects"))
        if len(ids := [finding.id for finding in inside if finding.counts_as == zone.class_name]) > 1:
            name = f"zone {number} ({zone.class_name}, {zone.level})"
            zones.append({"name": name, "ids": ids, "rings": rings_cm([zone.outline_m])[0]})
    fields = [
        {"name": field.name, "ids": [placed[row].id for row in shapes.query(field.outline_m, "intersects")]}
        for field in reviewed.fields
    ]
    return [*zones, *(fields or [{"name": "the whole run", "ids": [finding.id for finding in run.findings]}])]
