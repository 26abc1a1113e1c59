"""All that the report tells."""

from dataclasses import dataclass
from pathlib import Path

from uavpipe.products.fields.crop_figures import CropFigures
from uavpipe.products.fields.figures import Figures
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.products.fields.zones import Zone
from uavpipe.products.incidence import LeafFigures
from uavpipe.products.terminals.naming import Named
from uavpipe.results import Place
from uavpipe.settings import ZoneSettings
from uavpipe.store.layers import CropRows, Layer
from uavpipe.store.placed_decisions import PlacedDecision


@dataclass(frozen=True, kw_only=True)
class ReportData:
    reviewed: ReviewedRun
    figures: list[Figures]
    """The whole run's, then each field's."""
    zones: list[Zone]
    """The worst first. They are numbered from 1 in this order."""
    zone_settings: ZoneSettings
    places: list[Place]
    maps: list[Named]
    """The prescriptions, with their names."""
    colours: dict[str, str]
    """By class."""
    layers: dict[str, Layer]
    crop_rows: CropRows | None
    crop_figures: list[CropFigures]
    """The whole run's, then each field's. None at all if no crop analysis ran."""
    leaves: LeafFigures
    problems: list[str]
    """What the user asked for and can't have."""
    remarks: list[str]
    """On the ground that the prescriptions leave out on purpose."""
    uncarried: list[PlacedDecision]
    part_of: Path | None
    """The result that has this run's review and prescriptions, if that is another."""

    @property
    def was_looked_at(self) -> bool:
        """Tell whether any model judged any of the footage."""
        run = self.reviewed.run
        return bool(run.findings or (run.manifest.tiles and self.figures[0].looked_at_m2 != 0))
