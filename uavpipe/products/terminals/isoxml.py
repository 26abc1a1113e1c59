"""ISOXML: ISO 11783-10, version 3."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path

import isoxml.models.base.v3 as iso
import numpy as np
import shapely
from isoxml.converter.shapely_geom import ShapelyConverterV3
from isoxml.util.isoxml_io import isoxml_to_dir

from uavpipe.geometry.crs import LocalGround
from uavpipe.products.terminals.naming import Named
from uavpipe.products.terminals.rate_grid import RateGrid

_UNITS = {"kg/ha": (6, 100, 100), "t/ha": (6, 100, 100_000), "L/ha": (1, 10_000, 10_000)}
"""The entry in ISO 11783-11's dictionary, and how many of its steps make 1 kg/ha or L/ha, and 1 of the unit."""
_GRID_ZONE, _ZERO_ZONE = 1, 0


def write_isoxml(folder: Path, maps: Sequence[tuple[Named, RateGrid]], ground: LocalGround) -> None:
    """Write a task for each prescription."""
    folder.mkdir(parents=True)
    document = iso.Iso11783TaskData(
        management_software_manufacturer="uavpipe",
        management_software_version=version("uavpipe"),
        data_transfer_origin=iso.Iso11783TaskDataDataTransferOrigin.FMIS,
        customers=[iso.Customer(id="CTR1", designator="uavpipe")],
        farms=[iso.Farm(id="FRM1", designator="uavpipe", customer_id_ref="CTR1")],
    )
    files = {}
    for number, (each, cells) in enumerate(maps):
        name, steps = f"GRD{number:05}", _UNITS[each.prescription.rates.unit][1]
        files[name] = np.rint(cells.rates * steps).astype("<i4").tobytes()
        place = (Decimal(f"{degrees:.9f}") for degrees in (cells.south, cells.west, cells.north_deg, cells.east_deg))
        grid = iso.Grid(*place, *cells.rates.shape[::-1], name, len(files[name]), iso.GridType.GridType2, _GRID_ZONE)
        document.tasks.append(_task(number + 1, each, grid, document, ground))
    isoxml_to_dir(folder, document, files)


def _task(number: int, each: Named, grid: iso.Grid, document: iso.Iso11783TaskData, ground: LocalGround) -> iso.Task:
    """Add a task with its product, unit and field. Off the grid, or with no position, the rate is zero."""
    prescription, rates = each.prescription, each.prescription.rates
    ddi, _, steps = _UNITS[rates.unit]
    unit = iso.ValuePresentation(None, 0, Decimal(1) / steps, 2, rates.unit)
    unit_id = _listed(unit, document.value_presentations, "VPN")
    product = iso.Product(designator=rates.product, value_presentation_id_ref=unit_id)
    boundaries = shapely.get_parts(ground.to_lonlat(prescription.outline_m)) if prescription.field else []
    field = iso.Partfield(
        polygons=[ShapelyConverterV3().to_iso_polygon(part, iso.PolygonType.PartfieldBoundary) for part in boundaries],
        designator=each.field,
        area=round(prescription.outline_m.area),
        customer_id_ref="CTR1",
        farm_id_ref="FRM1",
    )
    product_id, field_id = _listed(product, document.products, "PDT"), _listed(field, document.partfields, "PFD")
    rate = iso.ProcessDataVariable([], ddi.to_bytes(2), 0, product_id, value_presentation_id_ref=unit_id)
    zones = {_ZERO_ZONE: "No application", _GRID_ZONE: "By the map"}
    return iso.Task(
        id=f"TSK{number}",
        designator=each.task,
        customer_id_ref="CTR1",
        farm_id_ref="FRM1",
        partfield_id_ref=field_id,
        status=iso.TaskStatus.Initial,
        treatment_zones=[iso.TreatmentZone([], [rate], code, name) for code, name in zones.items()],
        default_treatment_zone_code=_ZERO_ZONE,
        position_lost_treatment_zone_code=_ZERO_ZONE,
        out_of_field_treatment_zone_code=_ZERO_ZONE,
        grids=[grid],
    )


def _listed(item: iso.Product | iso.Partfield | iso.ValuePresentation, items: list, prefix: str) -> str:
    """Give the id of the item in the list, to which it is added unless its like is there."""
    for other in items:
        if replace(item, id=other.id) == other:
            return other.id
    items.append(replace(item, id=f"{prefix}{len(items) + 1}"))
    return items[-1].id
