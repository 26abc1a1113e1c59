"""The boundaries, zone settings and rates that the user gave. They are stored, so that every rebuild uses them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from uavpipe.products.fields.boundaries import Boundary, read_boundaries
from uavpipe.products.fields.rates import Rates, read_rates
from uavpipe.settings import ZoneSettings
from uavpipe.store import names
from uavpipe.store.checks import damage_as_error
from uavpipe.support.files import fingerprint, replacing


class ReportOptions(BaseModel, frozen=True):
    fields: list[Boundary] = []
    zones: ZoneSettings = ZoneSettings()
    rates: list[Rates] = []

    @classmethod
    def from_files(cls, fields: Sequence[Path], rates: Sequence[Path], zones: ZoneSettings) -> "ReportOptions":
        """Read boundary and rates files."""
        return cls(fields=read_boundaries(fields), zones=zones, rates=[read_rates(path) for path in rates])

    @property
    def fingerprint(self) -> str:
        """Give a short hash of all the options."""
        return fingerprint(self.model_dump(exclude_defaults=True))

    def over(self, kept: "ReportOptions") -> "ReportOptions":
        """Give these options, with the kept ones where these have none."""
        return ReportOptions(
            fields=self.fields or kept.fields,
            zones=self.zones if self.zones.model_fields_set else kept.zones,
            rates=self.rates or kept.rates,
        )


def read_report_options(folder: Path) -> ReportOptions:
    """Read the options that a run or a batch was last published with."""
    with damage_as_error(folder / names.REPORT_OPTIONS):
        return ReportOptions.model_validate(_migrated(json.loads((folder / names.REPORT_OPTIONS).read_bytes())))


def _migrated(values: dict[str, Any]) -> dict[str, Any]:
    """Take a `not_seen` of 0 from release 0.1.0 as not given. It stored that where none was, and had no flat rate."""
    for rates in values.get("rates", ()):
        if "flat_rate" not in rates and not rates["rates"].get("not_seen"):
            rates["rates"]["not_seen"] = None
    return values


def write_report_options(folder: Path, report_options: ReportOptions) -> None:
    """Store the options that a run or a batch is published with."""
    with replacing(folder / names.REPORT_OPTIONS) as draft:
        draft.write_text(report_options.model_dump_json(), encoding="utf-8")
