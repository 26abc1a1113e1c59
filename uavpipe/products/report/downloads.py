"""The files that the report offers, each with what it is for."""

from pathlib import Path

from uavpipe.store import names

_PURPOSES = {
    names.SCOUTING: "The places to walk, for a phone or a handheld GPS",
    f"{names.EXPORTS}/findings.kml": "Findings and zones, for Google Earth",
    f"{names.EXPORTS}/findings.gpkg": "Findings, zones, fields and field notes, for QGIS or ArcGIS",
    names.SHAPEFILES: "Findings and zones as Shapefiles, for farm software",
    names.SUMMARY_CSV: "The figures by field and class, for a spreadsheet",
    names.FINDINGS_CSV: "Every finding, for a spreadsheet",
    names.FINDINGS_GEOJSON: "Every finding with its outline, for a GIS or a program",
    names.ZONES: "The zones, for a GIS",
    names.FIELD_NOTES_CSV: "Your notes, lab results and observations",
    names.NOT_CARRIED_CSV: "Earlier decisions that fit no finding now",
    names.AMOUNTS_CSV: "The hectares and the amount at each rate",
    names.CROP_CSV: "Cover and row gaps by field, for a spreadsheet",
    names.PHOTOS_CSV: "Each photo's verdict, for a spreadsheet",
    names.INCIDENCE_CSV: "The share of diseased leaves by field and class, for a spreadsheet",
    names.ROWS_CSV: "Findings along the robot's row, for a spreadsheet",
    names.ROW_GAPS: "Each gap as a line, for replanting",
    names.CROP_ROWS: "The crop's rows as lines, for a GIS",
    names.layer_name("cover"): "The share of the ground under crop, for a GIS",
    names.layer_name("greenness"): "Paler and darker crop, for a GIS",
    names.layer_name("gap_share"): "The share of the row in gaps, for a GIS",
    names.MOSAIC: "The flight's pictures as one map, for a GIS",
    names.COVERAGE: "The ground that each model measured, for a GIS",
    names.UNMEASURED: "The ground that was seen but not measured, with the reasons, for a GIS",
}


def downloads(draft: Path, run_folder: Path) -> dict[str, str]:
    """Give the purpose of each file that the run will have once the `draft` is moved in."""
    published = {path.relative_to(run_folder) for pattern in names.PUBLISHED for path in run_folder.glob(pattern)}
    return {
        name: purpose
        for name, purpose in _PURPOSES.items()
        if (draft / name).exists() or ((run_folder / name).exists() and Path(name) not in published)
    }
