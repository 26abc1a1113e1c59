"""The files of a run folder."""

from collections.abc import Sequence
from pathlib import Path

FORMAT_VERSION = 1
RUN_JSON, ANNOTATED = "run.json", "annotated.mp4"
ANNOTATED_DRAFT = f"{ANNOTATED}.part"
FINDINGS_GEOJSON, FINDINGS_CSV, COVERAGE = "findings.geojson", "findings.csv", "coverage.geojson"
UNMEASURED = "unmeasured.geojson"
REPORT, MOSAIC, REVIEW = "report.html", "mosaic.tif", "review.jsonl"
ROWS_CSV, SUMMARY_CSV, ZONES = "rows.csv", "summary.csv", "zones.geojson"
PHOTOS_CSV, INCIDENCE_CSV = "photos.csv", "incidence.csv"
PICTURES, EXPORTS, PRESCRIPTION, STORE = "finding-pictures", "exports", "prescription", "store"
LAYERS, CROP_ROWS, ROW_GAPS, CROP_CSV = "layers", "crop-rows.geojson", "row-gaps.geojson", "crop.csv"
RECORDINGS, NOT_CARRIED_CSV, OUTDATED = "recordings", "decisions-not-carried.csv", "OUT-OF-DATE.txt"
HOW_TO_LOAD, AMOUNTS_CSV, TERMINALS = (
    f"{PRESCRIPTION}/{name}" for name in ("how-to-load.html", "amounts.csv", "sticks")
)
EVENTS, GAPS, SEGMENTS = "events.jsonl", "gaps.jsonl", "annotated"
"""Of a live watch."""

MODEL_FINDINGS = f"{STORE}/findings.geojson"
"""As the models gave them, before any review."""
PATH, REPORT_OPTIONS = f"{STORE}/path.geojson", f"{STORE}/choices.json"
LIVE_STATE = f"{STORE}/live.sqlite"
UNCARRIED, PART_OF = f"{STORE}/not-carried.jsonl", f"{STORE}/part-of.txt"
FIELD_NOTES, FIELD_PHOTOS, FIELD_NOTES_CSV = "field-notes.jsonl", "field-photos", "field-notes.csv"
SCOUTING, SHAPEFILES = f"{EXPORTS}/scouting.gpx", f"{EXPORTS}/shapefiles.zip"
A_PERSONS_WORK = (REVIEW, FIELD_NOTES)
REPORT_PROBLEMS = f"{STORE}/report-problems.txt"
REVIEW_LOCK = f"{STORE}/review.lock"
PARTIAL_GROUND = f"{STORE}/partial-ground.geojson"
UNVERIFIED_HEADING = f"{STORE}/unverified-heading.geojson"
LEAF_SAMPLES = f"{STORE}/leaves.jsonl"
POSES = f"{STORE}/poses.jsonl"
STORED_VIEWS, STORED_FRAMES = f"{STORE}/scenes.jsonl", f"{STORE}/scenes"

_SHAPEFILE = ("shp", "shx", "dbf", "prj", "cpg")
PRESCRIPTION_FILES = (
    *(HOW_TO_LOAD, AMOUNTS_CSV, f"{TERMINALS}/rx_*.zip"),
    *(f"{PRESCRIPTION}/Rx/rx[0-9]*.{suffix}" for suffix in _SHAPEFILE),
    *(f"{PRESCRIPTION}/TASKDATA/{name}" for name in ("TASKDATA.XML", "GRD?????.bin")),
)
OUTDATED_NOTICES = (f"{PRESCRIPTION}/{OUTDATED}", OUTDATED)
PUBLISHED = (
    *(FINDINGS_GEOJSON, FINDINGS_CSV, REPORT, ROWS_CSV, SUMMARY_CSV, CROP_CSV, ZONES, NOT_CARRIED_CSV),
    *(PHOTOS_CSV, INCIDENCE_CSV),
    *(REPORT_PROBLEMS, FIELD_NOTES_CSV, SCOUTING, SHAPEFILES),
    *(f"{EXPORTS}/{name}" for name in ("findings.kml", "findings.gpkg")),
    *(f"{EXPORTS}/{layer}.{suffix}" for layer in ("findings", "finding_points", "zones") for suffix in _SHAPEFILE),
    *PRESCRIPTION_FILES,
)
"""Patterns of the files that each rebuild replaces. Any other file in the folder may be the user's."""
WRITTEN_BY_A_RUN = (
    *(
        RUN_JSON,
        COVERAGE,
        UNMEASURED,
        ANNOTATED,
        ANNOTATED_DRAFT,
        MOSAIC,
        MODEL_FINDINGS,
        PATH,
        REPORT_OPTIONS,
        STORED_VIEWS,
        POSES,
        LEAF_SAMPLES,
        PART_OF,
        PARTIAL_GROUND,
        UNVERIFIED_HEADING,
    ),
    *(CROP_ROWS, ROW_GAPS, *(f"{LAYERS}/{name}.tif" for name in ("cover", "greenness", "gap_share"))),
    *PUBLISHED,
    *OUTDATED_NOTICES,
)


def without_results(files: Sequence[Path]) -> list[Path]:
    """Leave out what runs wrote that could pass for footage or a log."""
    runs = {file.parent for file in files if file.name == RUN_JSON}
    kinds = (
        ANNOTATED,
        SEGMENTS,
        MOSAIC,
        PICTURES,
        STORED_FRAMES,
        FINDINGS_CSV,
        ROWS_CSV,
        SUMMARY_CSV,
        CROP_CSV,
        EXPORTS,
        LAYERS,
        PRESCRIPTION,
        NOT_CARRIED_CSV,
        FIELD_PHOTOS,
        FIELD_NOTES_CSV,
        PHOTOS_CSV,
        INCIDENCE_CSV,
    )
    ours = {run / name for run in runs for name in kinds}
    return [file for file in files if file not in ours and file.parent not in ours]


def picture_name(finding_id: int) -> str:
    """Give the path of a finding's picture within its run."""
    return f"{PICTURES}/{finding_id}.jpg"


def layer_name(layer: str) -> str:
    """Give the path of a layer within its run."""
    return f"{LAYERS}/{layer}.tif"
