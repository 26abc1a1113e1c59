"""Tells maps from other image files, without reading their pixels."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.sources.map_raster import GDAL_DRIVERS, open_map_file
from uavpipe.sources.map_sidecars import find_sidecars, read_pam_file

_ODM_ORTHOPHOTO = "odm_orthophoto/odm_orthophoto.tif"
_ODM_WORK_DIRECTORIES = {
    *("odm_texturing", "odm_texturing_25d", "odm_meshing", "odm_georeferencing", "odm_filterpoints", "odm_report"),
    *("odm_dem", "opensfm"),
}
_ODM_PROJECT_DIRECTORIES = (
    *("images", "images_resize", "submodels"),
    *("orthophoto_tiles", "dsm_tiles", "dtm_tiles", "3d_tiles"),
)
"""These belong to OpenDroneMap only in a project that has its orthophoto."""


def is_map_file(path: Path) -> bool:
    """Return whether `path` is an image with georeferencing of its own or in a sidecar, complete or not."""
    if not (driver := GDAL_DRIVERS.get(path.suffix.lower())):
        return False
    sidecars = find_sidecars(path)
    if sidecars.world_file:
        return True
    with suppress(InputError):
        if sidecars.pam_file and read_pam_file(sidecars.pam_file).transform:
            return True
    if driver != "GTiff":
        return False
    try:
        with open_map_file(path, driver) as dataset:
            return not dataset.transform.is_identity or bool(dataset.gcps[0])
    except InputError:
        return False


def is_damaged_tiff(path: Path) -> bool:
    """Return whether `path` is a TIFF that is too damaged to tell whether it is a map."""
    if GDAL_DRIVERS.get(path.suffix.lower()) != "GTiff":
        return False
    try:
        with open_map_file(path, "GTiff"):
            return False
    except InputError:
        return True


def exclude_odm_work_files(files: Sequence[Path], root: Path) -> list[Path]:
    """Return the `files` below `root`, but of an OpenDroneMap project only its orthophoto and that file's sidecars.

    The project's photos, textures and uncropped orthophoto show the same ground again, or no ground at all.
    """
    orthophotos = {path for path in files if path.absolute().match(_ODM_ORTHOPHOTO)}
    kept = {each for path in orthophotos for each in (path, *find_sidecars(path).all_paths)}
    excluded = {path.parent for path in orthophotos}
    excluded |= {path.parent.parent / name for path in orthophotos for name in _ODM_PROJECT_DIRECTORIES}
    kept -= {path for path in kept if not excluded.isdisjoint(path.parent.parents)}  # those of submodels

    def is_work_file(path: Path) -> bool:
        directories = path.relative_to(root).parent.parts
        return not (excluded.isdisjoint(path.parents) and _ODM_WORK_DIRECTORIES.isdisjoint(directories))

    return [path for path in files if path in kept or not is_work_file(path)]
