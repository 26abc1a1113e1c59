"""The prescription folder: each format, a zip for each make of terminal, and the page on what to pick on its screen."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from uavpipe.geometry.crs import LocalGround
from uavpipe.products.exports.gis import write_shapefile
from uavpipe.products.exports.layers import Layer
from uavpipe.products.terminals.agras import write_agras
from uavpipe.products.terminals.isoxml import write_isoxml
from uavpipe.products.terminals.naming import Named
from uavpipe.products.terminals.rate_grid import rate_grid
from uavpipe.store import names
from uavpipe.store.tables import write_table
from uavpipe.support.pages import render

_AMOUNTS = ("file", "field", "product", "unit", "rate", "hectares", "amount", "flat_rate", "saving", "measured_percent")
_ZERO_SETTING = "Set a rate of 0 to shut the sections off. Otherwise they stay open on ground that is to get nothing."


@dataclass(frozen=True)
class Terminal:
    key: str
    name: str
    folder: str
    """Where on the stick it looks."""
    format: Literal["shapefile", "isoxml", "agras"] = "shapefile"
    advice: str = ""
    max_polygons: float = float("inf")

    def takes(self, each: Named) -> bool:
        """Tell whether a map is within its limits."""
        return len(each.prescription.polygons_m) <= self.max_polygons

    def zip_name(self, maps: Sequence[Named]) -> str:
        """Name its zip, as a draft if any map in it is one."""
        return f"rx_{'DRAFT_' if any(each.prescription.is_draft for each in maps) else ''}{self.key}.zip"


TERMINALS = (
    Terminal("john_deere", "John Deere", "Rx"),
    Terminal("trimble_gfx", "Trimble GFX", "AgData/Prescriptions", advice=_ZERO_SETTING),
    Terminal("trimble_fmx", "Trimble FmX", "AgGPS/Prescriptions", advice=_ZERO_SETTING),
    Terminal("case_ih", "Case IH", "Shapefile", max_polygons=1000),
    Terminal("stara", "Stara", "Dados/Mapas"),
    Terminal("isobus", "Any ISOBUS terminal", "TASKDATA", "isoxml"),
    Terminal("dji_agras", "DJI Agras", "DJI", "agras"),
)


def write_prescriptions(run_folder: Path, maps: Sequence[Named], ground: LocalGround) -> None:
    """Write the prescriptions in every format, with their amounts."""
    folder, grids = run_folder / names.PRESCRIPTION, [(each, rate_grid(each.prescription, ground)) for each in maps]
    write_isoxml(folder / "TASKDATA", grids, ground)
    (folder / "Rx").mkdir()
    (run_folder / names.TERMINALS).mkdir()
    with TemporaryDirectory(dir=folder) as agras:
        for each, grid in grids:
            _write_polygons(folder / "Rx" / f"{each.file}.shp", each, ground)
            write_agras(Path(agras), each, grid, ground)
        sources = {"shapefile": folder / "Rx", "isoxml": folder / "TASKDATA", "agras": Path(agras)}
        for terminal in TERMINALS:
            _write_zip(run_folder / names.TERMINALS / terminal.zip_name(maps), terminal, sources[terminal.format], maps)
    page = render("how-to-load.html", terminals=TERMINALS, maps=maps, zips=Path(names.TERMINALS).name)
    (run_folder / names.HOW_TO_LOAD).write_text(page, encoding="utf-8")
    write_table(run_folder / names.AMOUNTS_CSV, _AMOUNTS, (row for each in maps for row in _amounts(each)))


def _write_polygons(path: Path, each: Named, ground: LocalGround) -> None:
    prescription = each.prescription
    field = prescription.field.name if prescription.field else each.field
    labels = {"UNIT": prescription.rates.unit, "PRODUCT": prescription.rates.product, "FIELD": field}
    pairs = zip(prescription.polygons_m, prescription.polygon_rates, strict=True)
    rows = [(ground.to_lonlat(polygon_m), {"RATE": rate} | labels) for polygon_m, rate in pairs]
    write_shapefile(path, Layer("Polygon", ["RATE", *labels], rows))


def _write_zip(path: Path, terminal: Terminal, source: Path, maps: Sequence[Named]) -> None:
    too_large = {each.file for each in maps if not terminal.takes(each)}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            Path(names.HOW_TO_LOAD).name, render("how-to-load.html", terminals=[terminal], maps=maps, zips=None)
        )
        for file in sorted(source.rglob("*.*")):
            if file.stem not in too_large:
                archive.write(file, f"{terminal.folder}/{file.relative_to(source).as_posix()}")


def _amounts(each: Named) -> list[list[object]]:
    """Give a row for each rate, and then one for the whole map, which has no rate."""
    own, rates = each.prescription, each.prescription.rates
    labels = [each.file, own.field.name if own.field else None, rates.product, rates.unit]
    whole = [None, round(own.outline_m.area / 1e4, 4), round(own.total, 3), own.flat_rate, round(own.saving, 3)]
    whole.append(own.measured_percent)
    by_rate = [
        [rate, round(m2 / 1e4, 4), round(rate * m2 / 1e4, 3), None, None, None] for rate, m2 in own.m2_by_rate.items()
    ]
    return [[*labels, *row] for row in (*by_rate, whole)]
