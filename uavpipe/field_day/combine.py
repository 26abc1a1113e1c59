"""Stores several recordings' runs as one run, which `report`, `review` and `dataset` take like any other."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import shapely

from uavpipe.field_day.layers import joined_layers, joined_rows
from uavpipe.field_day.leaves import joined_leaf_samples
from uavpipe.field_day.merge import Merged, merge_runs
from uavpipe.geometry.polygons import polygonal
from uavpipe.results import Finding
from uavpipe.store import names
from uavpipe.store.frames import stored_frame_path
from uavpipe.store.geojson import write_features
from uavpipe.store.layers import write_crop_rows, write_layer
from uavpipe.store.leaves import write_leaf_samples
from uavpipe.store.manifest import Manifest, RecordingRecord
from uavpipe.store.part_of import relative_link
from uavpipe.store.placed_decisions import PlacedDecision
from uavpipe.store.run import StoredRun, write_findings, write_unverified_heading
from uavpipe.store.views import StoredView, read_stored_views, write_stored_views

_KINDS = ("flight", "orthomosaic", "photos", "oblique", "robot", "unusable")
"""The whole is of the first of these kinds that any of its recordings is."""


def combine(runs: Sequence[StoredRun], decisions: Sequence[PlacedDecision], folder: Path, home: Path) -> Manifest:
    """Store the runs' merged findings, layers and frames in `folder`, and give its manifest, which is not yet written.

    `home` is where the folder will lie. `decisions` are those that will be carried over to it.
    """
    merged = merge_runs(runs, {name for each in decisions for name in each.seen_as})
    ground = merged.parts[0].ground if merged.parts[0].run.manifest.origin else None
    (folder / names.STORE).mkdir(parents=True, exist_ok=True)
    paths_m = [part.laid(part.run.path_m) for part in merged.parts if not part.run.path_m.is_empty]
    path_m = shapely.MultiLineString(shapely.get_parts(paths_m).tolist())
    write_findings(folder, _along_all_ways(merged), merged.coverages, path_m, ground)
    write_leaf_samples(folder, joined_leaf_samples(merged))
    write_stored_views(folder, _views(merged, folder))
    write_unverified_heading(folder, _find_unverified_heading_m(merged), ground)
    if ground:
        write_features(folder / names.PARTIAL_GROUND, [(ground.to_lonlat(_partial_ground_m(merged)), {})])
        for name, layer in joined_layers(merged.parts).items():
            write_layer(folder, name, layer, ground)
        if rows := joined_rows(merged.parts):
            write_crop_rows(folder, rows, ground)
    return _manifest(runs, merged, home)


def _along_all_ways(merged: Merged) -> list[Finding]:
    """Count a robot's metres on from one recording to the next."""
    starts_m, start_m = {}, 0.0
    for part in merged.parts:
        starts_m[part], start_m = start_m, start_m + part.run.path_m.length
    return [
        f if f.along_m is None else replace(f, along_m=round(f.along_m + starts_m[merged.sightings[f.id][0][0]], 2))
        for f in merged.findings
    ]


def _partial_ground_m(merged: Merged) -> shapely.Geometry:
    """Give the ground that only partial recordings show."""
    partial_m, whole_m = (
        shapely.union_all(
            [
                part.coverage(name).on_map_m
                for part in merged.parts
                if part.run.manifest.whole_footage == is_whole
                for name in part.run.coverages
            ]
        )
        for is_whole in (False, True)
    )
    return polygonal(polygonal(partial_m) - polygonal(whole_m))


def _find_unverified_heading_m(merged: Merged) -> shapely.Geometry:
    """Return the ground that only recordings with an unverified heading show."""
    unverified_m = shapely.union_all([part.laid(part.run.unverified_heading_m) for part in merged.parts])
    if unverified_m.is_empty:
        return unverified_m
    verified_m = [polygonal(part.laid(part.run.seen_m - part.run.unverified_heading_m)) for part in merged.parts]
    return polygonal(unverified_m - shapely.union_all(verified_m))


def _views(merged: Merged, folder: Path) -> Iterator[StoredView]:
    """Yield all parts' stored views with the merged findings' ids, and link their frames. The first part is on top."""
    ids = {(part, finding.id): number for number, own in merged.sightings.items() for part, finding in own}
    speakers = {(own[0][0], own[0][1].id) for own in merged.sightings.values()}
    (folder / names.STORED_FRAMES).mkdir(exist_ok=True)
    number = 0
    for part in reversed(merged.parts):
        to_whole = part.to_whole
        for view in read_stored_views(part.run.folder):
            if (picture := view.picture(part.run.folder)).is_file():
                number += 1
                _link(picture, stored_frame_path(folder / names.STORED_FRAMES, number))
                outlines_px = {ids[part, n]: each for n, each in view.outlines_px.items() if (part, n) in ids}
                best_for = [n for n in view.best_for if (part, n) in speakers]
                yield view.model_copy(
                    update={
                        "number": number,
                        "to_ground": None if view.to_ground is None else to_whole @ view.to_ground,
                        "outlines_px": outlines_px | {ids[part, n]: view.outlines_px[n] for n in best_for},
                        "best_for": [ids[part, n] for n in best_for],
                        "lesions_px": {ids[part, n]: each for n, each in view.lesions_px.items() if n in best_for},
                    }
                )


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # exFAT and some network shares have no links
        shutil.copyfile(source, target)


def _select_shared_observations(manifests: Sequence[Manifest]) -> list[str]:
    """Return the observations of the recordings on the map, if each of them has one.

    Any other observation concerns only its own recording. If no recording is on the map, all of them count.
    """
    used = [each for each in manifests if each.tiles]
    relevant = [each for each in used if each.origin and each.aerial_classes] or used
    is_shared = all(each.observations for each in relevant)
    return list(dict.fromkeys(text for each in relevant for text in each.observations)) if is_shared else []


def _manifest(runs: Sequence[StoredRun], merged: Merged, home: Path) -> Manifest:
    manifests = [run.manifest for run in runs]
    notes = {
        note: [run.name for run in runs if note in run.manifest.notes] for each in manifests for note in each.notes
    }
    observations = _select_shared_observations(manifests)
    of_the_whole = {*observations, *(text for each in manifests for text in each.report_notes)}
    clocks = [each.recorded for each in manifests if each.recorded]
    return Manifest(
        frames=sum(each.frames for each in manifests),
        frames_leapt=sum(each.frames_leapt for each in manifests),
        tiles=sum(each.tiles for each in manifests),
        findings=len(merged.findings),
        notes=observations
        + [
            note if len(own) == len(runs) else f"{', '.join(own)}: {note}"
            for note, own in notes.items()
            if note not in of_the_whole
        ],
        observations=observations,
        whole_footage=all(each.whole_footage for each in manifests),
        source=manifests[0].source,
        source_kind=next(each.source_kind for kind in _KINDS for each in manifests if each.source_kind == kind),
        recorded=min(clocks, key=lambda clock: clock.replace(tzinfo=None), default=None),
        duration_s=sum(each.duration_s or 0 for each in manifests) or None,
        origin=merged.parts[0].run.manifest.origin,
        models=merged.models,
        settings=manifests[0].settings,
        recordings=[RecordingRecord(name=run.name, folder=relative_link(run.folder, home)) for run in runs],
    )
