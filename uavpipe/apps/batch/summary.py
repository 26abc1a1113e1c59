"""The batch's index page, its merged findings, season.csv and batch.json."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from uavpipe.apps.batch import chart, layout
from uavpipe.apps.batch.changes import MAP_COLOURS
from uavpipe.apps.batch.entries import Entry, shown
from uavpipe.apps.batch.field_days import FieldDay, FieldDays
from uavpipe.apps.batch.inventory import status_of
from uavpipe.apps.batch.season import SERIES_COLOURS, Season, seasons, write_season_csv
from uavpipe.apps.batch.visits import Visit, earlier_visits
from uavpipe.errors import InputError
from uavpipe.products.colours import class_colours
from uavpipe.products.fields.boundaries import Boundary
from uavpipe.sources.pictures import counting_order
from uavpipe.store.geojson import write_collection
from uavpipe.store.names import FINDINGS_GEOJSON, FORMAT_VERSION, REPORT, STORE
from uavpipe.support.files import fingerprint, remove_drafts, replacing, write_json
from uavpipe.support.pages import ASSETS, render


@dataclass(frozen=True)
class Night:
    """What one batch came to."""

    entries: list[Entry]
    """For each recording, and for each file or folder that could not be read."""
    passed_over: list[Path]


def write_summary(source: Path, output: Path, night: Night, visits: Sequence[Visit], fields: list[Boundary]) -> None:
    """Write the batch's own files. A result that can't be read is added to the night's entries."""
    remove_drafts(output, (FINDINGS_GEOJSON, layout.INDEX, layout.SUMMARY, layout.SEASON))
    store, tables, features = FieldDays(output, fields), {}, []
    for visit, earlier in earlier_visits(visits).items():
        try:
            tables[visit] = store.tables(visit, earlier)
            features += [store.features(visit)] if visit.is_current else []
        except InputError as error:
            night.entries.append(Entry([visit.folder], "failed", f"{error} Delete its run to have it done again."))
    _write_merged(output, features)
    store.forget_unused()
    all_seasons = seasons(tables)
    write_season_csv(output / layout.SEASON, all_seasons)
    current = [table for visit in tables if visit.is_current for table in tables[visit]]
    summary = _summary(source, night, current)
    write_json(output / layout.SUMMARY, summary)
    _write_index(output, summary, all_seasons)


def _write_merged(output: Path, kept: Sequence[Path]) -> None:
    """Write the merged findings if they changed. A season's run to hundreds of megabytes."""

    def marker() -> Path:
        state = fingerprint([path.name for path in kept], status_of(output / FINDINGS_GEOJSON))
        return output / STORE / f"{state}.merged"

    if not marker().exists():
        write_collection(output / FINDINGS_GEOJSON, _features(kept))
        for old in (output / STORE).glob("*.merged"):
            old.unlink()
        marker().touch()


def _features(kept: Sequence[Path]) -> Iterator[str]:
    for path in kept:
        with path.open(encoding="ascii") as file:
            yield from (line.rstrip("\n") for line in file)


def _summary(source: Path, night: Night, tables: Sequence[FieldDay]) -> dict[str, Any]:
    entries = sorted(
        night.entries, key=lambda each: (not each.is_trouble, not each.is_new, counting_order(each.files[0]))
    )
    for_the_page = ("change_map", "change_map_since", "is_redone", "methods", "closeup_classes")
    return {
        "format_version": FORMAT_VERSION,
        "status": "partial" if any(entry.is_trouble for entry in entries) else "complete",
        "source": str(source),
        "finished": datetime.now().astimezone().isoformat(timespec="seconds"),
        "videos": [asdict(entry) | {"files": [shown(path, source) for path in entry.files]} for entry in entries],
        "passed_over": [shown(path, source) for path in night.passed_over],
        "fields": [{key: value for key, value in asdict(t).items() if key not in for_the_page} for t in tables],
    }


def _write_index(output: Path, summary: dict[str, Any], all_seasons: Sequence[Season]) -> None:
    page = render(
        "index.html",
        [ASSETS / "index.css"],
        **summary,
        seasons=all_seasons,
        chart=chart,
        colours=class_colours(name for season in all_seasons for name in season.series if name not in SERIES_COLOURS)
        | SERIES_COLOURS,
        other_series=list(SERIES_COLOURS),
        map_colours=MAP_COLOURS,
        report_of=lambda folder: f"{quote(folder)}/{REPORT}",
    )
    with replacing(output / layout.INDEX) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
