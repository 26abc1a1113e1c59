"""Writes a watch's state store out as a run, with its report and exports."""

from contextlib import closing
from datetime import datetime
from pathlib import Path

import shapely

from uavpipe.apps.live.context import BEHIND, DOWN, FAULT, OFFLINE, REMARK, UNUSABLE
from uavpipe.apps.live.state_store import StateStore
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.polygons import polygonal
from uavpipe.products.publish import publish
from uavpipe.store import names
from uavpipe.store.coverage import Coverage
from uavpipe.store.manifest import Manifest, write_manifest
from uavpipe.store.run import read_run, write_findings
from uavpipe.support.files import remove_drafts

MAX_FINDINGS = 20_000
"""It keeps the report's renewal to about a minute."""
_REASONS = {
    OFFLINE: "gave no picture",
    BEHIND: "came faster than it could be looked at",
    UNUSABLE: "gave pictures that no model could use",
    FAULT: "could not be looked at",
    DOWN: "was not watched, after a crash or a kill,",
}


def write_snapshot(folder: Path, manifest: Manifest) -> None:
    """Write the report of the hours that the watch remembers. Over a longer time, objects would count twice."""
    with closing(StateStore(folder / names.LIVE_STATE)) as state:
        ((last_s,),) = state.rows("SELECT coalesce(max(at_s), 0) FROM looked")
        since_s = max(last_s - 3600 * manifest.settings["live"]["memory_h"], 0)
        known = {model.name for model in manifest.models}
        all_announced = state.latest_findings(since_s, MAX_FINDINGS)
        by_model = state.rows("SELECT sum(frames) FROM looked WHERE at_s >= ? GROUP BY model", since_s)
        looked = state.rows("SELECT model, tiles, ground FROM looked WHERE at_s >= ?", since_s)
        missed = state.rows("SELECT feed, reason, sum(seconds) FROM missed WHERE at_s >= ? GROUP BY 1, 2", since_s)
        observed = {
            name.removeprefix(REMARK): state.fact(name)
            for (name,) in state.rows("SELECT name FROM facts WHERE name LIKE ?", f"{REMARK}%")
        }
        origin, started, last_id = state.fact("origin"), state.fact("started"), state.fact("filed") or 0
    findings = [announced.finding for announced in all_announced if announced.finding.model in known]
    coverages, tiles = [], {name: sum(count for model, count, _ in looked if model == name) for name in known}
    for name in sorted(known):
        seen_m = polygonal(shapely.union_all([polygonal(shapely.from_wkb(wkb)) for m, _, wkb in looked if m == name]))
        coverages.append(Coverage(name, seen_m, round(seen_m.area, 2) or (None if tiles[name] else 0)))
    notes = [
        f"{feed} {_REASONS[reason]} for {seconds:,.0f} s in all. See {names.GAPS}." for feed, reason, seconds in missed
    ]
    if last_id > len(findings):
        notes.append(f"{last_id - len(findings):,} earlier findings are left out here. {names.EVENTS} has them all.")
    remove_drafts(folder, (names.FINDINGS_GEOJSON, names.COVERAGE, names.PATH, names.RUN_JSON))
    write_findings(folder, findings, coverages, None, LocalGround(*origin) if origin else None)
    manifest.status, manifest.source_kind, manifest.whole_footage = "complete", "live", True
    manifest.frames = max((frames for (frames,) in by_model), default=0)
    manifest.tiles, manifest.findings, manifest.notes = sum(tiles.values()), len(findings), notes
    manifest.observations = [f"{feed}: {text}" for feed, text in observed.items() if text]
    manifest.recorded, manifest.origin = datetime.fromtimestamp(started).astimezone(), origin and tuple(origin)
    manifest.duration_s = max([last_s, *(announced.seen_s for announced in all_announced)])
    for model in manifest.models:
        model.tiles = tiles[model.name]
    write_manifest(folder, manifest)
    publish(read_run(folder))
