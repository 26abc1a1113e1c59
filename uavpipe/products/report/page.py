"""Puts report.html together."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from xstatic.pkg import leaflet

from uavpipe.products.causes import summarise_causes
from uavpipe.products.colours import LEVEL_OPACITIES, NOT_SEEN_COLOUR, RED
from uavpipe.products.exports.layers import note_values
from uavpipe.products.report.data import ReportData
from uavpipe.products.report.downloads import downloads
from uavpipe.products.report.limits import limits, technical_notes
from uavpipe.products.report.map_data import findings_table, report_map, video_spots
from uavpipe.products.report.sentences import sentences
from uavpipe.products.report.thumbnails import thumbnails
from uavpipe.products.terminals.sticks import TERMINALS
from uavpipe.settings import ZoneSettings
from uavpipe.store import names
from uavpipe.store.part_of import relative_link
from uavpipe.store.run import StoredRun
from uavpipe.support.pages import ASSETS, render

_MAX_BYTES = 28e6
"""It leaves a margin under the 30 MB that the page is held to."""
_TEXT_BYTES = 1e6
"""Enough for the page's own text and code."""
_PHOTO_BYTES, _ALL_PHOTOS_BYTES = 30_000, 2e6
LEAFLET = Path(leaflet.BASE_DIR)


def write_report(path: Path, report: ReportData) -> None:
    """Write the report as one page that needs no other file. The files that it offers lie beside `path` by then."""
    reviewed, run = report.reviewed, report.reviewed.run
    videos, notes = _videos(run), _notes(report)
    more = {"spot": video_spots(reviewed.findings, run)} if videos else {}
    data: dict[str, Any] = {
        "findings": findings_table(reviewed.findings, run, **more),
        "map": report_map(report),
        "places": [
            {name: getattr(each, name) for name in ("number", "lat", "lon", "radius_m")} for each in report.places
        ],
        "colours": list(report.colours.items()),
        "gap_colour": RED,
        "not_seen_colour": NOT_SEEN_COLOUR,
        "level_opacities": LEVEL_OPACITIES,
        "level_words": _level_words(report.zone_settings),
        "videos": videos,
        "strip": _strip(report),
    }
    pictured = sorted(reviewed.findings, key=lambda finding: (-(finding.area_m2 or 0), -finding.confidence))
    room_bytes = (
        _MAX_BYTES - _TEXT_BYTES - report.leaves.thumbnail_bytes - len(json.dumps([data, notes], separators=(",", ":")))
    )
    urls = thumbnails([run.folder / names.picture_name(finding.id) for finding in pictured], room_bytes)
    data["pictures"] = {finding.id: url for finding, url in zip(pictured, urls, strict=True) if url}
    page = render(
        "report.html",
        styles=[LEAFLET / "leaflet.css", ASSETS / "map.css", ASSETS / "report.css"],
        scripts=[
            LEAFLET / "leaflet.js",
            *(ASSETS / f"{name}.js" for name in ("dom", "map", "report_map", "strip", "report")),
        ],
        report=report,
        run=run,
        sentences=sentences(report),
        causes=summarise_causes(reviewed.findings),
        whole_report=report.part_of and quote(relative_link(report.part_of / names.REPORT, run.folder.resolve())),
        outside=sum(finding.field is None for finding in reviewed.findings),
        sticks={each.name: f"{names.TERMINALS}/{each.zip_name(report.maps)}" for each in TERMINALS},
        limits=limits(report),
        technical=technical_notes(report),
        notes=notes,
        downloads=downloads(path.parent, run.folder),
        data=data,
    )
    path.write_text(page, encoding="utf-8", errors="replace", newline="")


def _level_words(settings: ZoneSettings) -> list[tuple[str, str]]:
    return [
        ("high", f"high: {settings.high_percent:g}% of the ground or more"),
        ("medium", f"medium: {settings.medium_percent:g}% or more"),
        ("low", "low"),
        ("not_seen", "not measured"),
    ]


def _notes(report: ReportData) -> list[dict[str, Any]]:
    """Give the field notes, each with a small copy of its photo."""
    notes = [note_values(each) for each in report.reviewed.notes]
    photos = [each["photo"] for each in notes if each["photo"]]
    room_bytes = min(_PHOTO_BYTES * len(photos), _ALL_PHOTOS_BYTES)
    urls = dict(
        zip(photos, thumbnails([report.reviewed.run.folder / each for each in photos], room_bytes), strict=True)
    )
    return [each | {"thumbnail": urls.get(each["photo"])} for each in notes]


def _videos(run: StoredRun) -> dict[str, str]:
    """Give the address of each annotated video, by the name of its recording's run. The run's own has no name."""
    folders = {Path(each.folder).name: each.folder for each in run.manifest.recordings} or {"": "."}
    paths = {name: Path(folder, names.ANNOTATED) for name, folder in folders.items()}
    return {
        name: quote(path.as_posix())
        for name, path in paths.items()
        if run.manifest.is_drawing or (run.folder / path).exists()
    }


def _strip(report: ReportData) -> dict[str, Any] | None:
    """Make the chart of findings along a robot's row or, where some have no place, along the video."""
    reviewed, manifest = report.reviewed, report.reviewed.run.manifest
    if reviewed.is_row:
        length = {"end": reviewed.run.path_m.length, "step": manifest.row_step_m}
        return {"title": "Along the row", "column": "along_m", "unit": "m", **length}
    if (
        manifest.duration_s
        and not manifest.recordings
        and any(finding.geometry is None for finding in reviewed.findings)
    ):
        return {"title": "Timeline", "column": "best_seen_s", "unit": "s", "end": manifest.duration_s, "step": 1}
    return None
