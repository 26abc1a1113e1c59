"""Finds the shapes in a boundary file, an archive or a folder, and mends what GDAL would misread in them."""

import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import pyproj
from shapely.errors import ShapelyError

from uavpipe.errors import InputError
from uavpipe.products.fields.gdal_shapes import Drawn, read_shapes
from uavpipe.products.fields.isoxml_fields import isoxml_fields
from uavpipe.sources.pictures import walk
from uavpipe.support.files import check_readable, decoded

MAX_FILE_MB = 100
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_TEXT = (".geojson", ".json", ".kml")
_IN_A_FOLDER = (".geojson", ".kml", ".shp", ".gpkg", ".gml", ".fgb", ".tab", ".mif")
_FAULTS = (RuntimeError, ValueError, LookupError, TypeError, AttributeError, ShapelyError)
"""GDAL's errors are among the first."""
_ARCHIVE_FAULTS = (EOFError, zlib.error, zipfile.BadZipFile)
_CODE_PAGE_BYTE, _NO_CODE_PAGE = 29, (b"", b"\x00", b"\x57")
"""In a Shapefile's table. The last stands for the code page of whichever computer wrote it."""
_KML_STYLE = ("altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon", "id")
"""Columns that GDAL gives every KML, and that name no field."""


def read_drawn(path: Path) -> list[Drawn]:
    """Read the shapes, with their values, in anything that GDAL reads and in ISOXML."""
    if not path.is_dir():
        check_readable(path, "field boundary file", MAX_FILE_MB)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            copies = _copies(path, Path(scratch))
            return [_mark_file_layer(drawn, copy, stem) for copy, stem in copies for drawn in _read(copy)]
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML: {error}.") from error
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"{path} is in a coordinate system that is not known. Save it in WGS 84.") from error
    except UnicodeError as error:
        raise InputError(f"The names in {path} are not in the encoding that it declares.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (*_FAULTS, *_ARCHIVE_FAULTS) as error:
        place = re.search(r"\bline \d+", str(error))
        raise InputError(
            f"{path} is damaged{f' at {place[0]}' if place else ''}, or is no GeoJSON, KML, Shapefile, GeoPackage, "
            "ISOXML or other file that GDAL reads."
        ) from error


def _copies(path: Path, scratch: Path) -> list[tuple[Path, str]]:
    """Copy a file with those that belong to it. Return each copy to read, with the stem of its original."""
    suffix = path.suffix.lower()
    if suffix in (".zip", ".kmz"):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, (each.file_size for each in archive.infolist()))
            for member in archive.infolist():
                member.filename = PurePosixPath(member.filename.lower()).as_posix().replace("!", "_")
                if member.file_size:
                    archive.extract(member, scratch)
        return [(each, each.stem) for each in walk(scratch) if _holds_shapes(each)]
    if path.is_dir() or path.name.lower() == "taskdata.xml":
        files = walk(path) if path.is_dir() else list(path.parent.iterdir())
        chosen = [each for each in files if (_holds_shapes(each) if path.is_dir() else _is_isoxml(each))]
        return [(_copy(each, scratch / str(number)), each.stem) for number, each in enumerate(chosen)]
    copy = _copy(path, scratch / "0")
    return [(copy.with_suffix(".shp") if suffix in _SHAPEFILE_PARTS else copy, path.stem)]


def _mark_file_layer(drawn: Drawn, copy: Path, stem: str) -> Drawn:
    """Name the layer of `drawn` by the file's `stem` if it has no other name.

    Programs write the file's name as a GeoJSON's `name`, as a KML's document name and as a GeoPackage's layer name.
    """
    layer = drawn.layer.casefold()
    if layer in ("", copy.stem, stem.casefold()) or layer.endswith((".kml", ".kmz")):
        return replace(drawn, layer=stem, is_file_layer=True)
    return replace(drawn, is_file_layer=copy.suffix in (".geojson", ".json"))


def _copy(path: Path, folder: Path) -> Path:
    folder.mkdir()
    is_alone = path.suffix.lower() in _TEXT
    for part in [path] if is_alone else path.parent.iterdir():
        if part.stem.casefold() == path.stem.casefold() and part.is_file() and part.stat().st_size <= MAX_FILE_MB * 1e6:
            shutil.copyfile(part, folder / f"shapes{part.suffix.lower()}")
    return folder / f"shapes{path.suffix.lower()}"


def _check_size(path: Path, sizes_bytes: Iterable[int]) -> None:
    if sum(sizes_bytes) > MAX_FILE_MB * 1e6:
        raise InputError(f"{path} unpacks to over {MAX_FILE_MB} MB, which is the limit.")


def _is_isoxml(path: Path) -> bool:
    return bool(re.fullmatch(r"(taskdata|pfd\d+)\.xml", path.name.lower()))


def _holds_shapes(path: Path) -> bool:
    return path.suffix.lower() in _IN_A_FOLDER or _is_isoxml(path)


def _read(copy: Path) -> Iterable[Drawn]:
    if copy.suffix == ".shp":
        return _shapefile(copy)
    if copy.suffix not in (*_TEXT, ".xml"):
        return read_shapes(copy)
    text = re.sub(r"^\s*<\?xml.*?\?>", "", decoded(copy.read_bytes()))
    if copy.suffix == ".xml" and re.search(r"<(ISO11783_TaskData|XFC)\b", text):
        return isoxml_fields(ElementTree.fromstring(text))
    copy.write_text(_mended_kml(text) if copy.suffix == ".kml" else text, "utf-8")
    if copy.suffix in (".geojson", ".json"):
        return _geojson(copy, json.loads(text))
    unused = _KML_STYLE if copy.suffix == ".kml" else ()
    return [
        replace(each, values={k: v for k, v in each.values.items() if k not in unused}) for each in read_shapes(copy)
    ]


def _geojson(copy: Path, document: Any) -> list[Drawn]:
    """Read GeoJSON. GDAL drops a feature with a bad coordinate in silence, and with it a field."""
    shapes = read_shapes(copy)
    if len(shapes) < sum(bool(feature.get("geometry")) for feature in document.get("features", ())):
        raise ValueError("a geometry is damaged")
    return shapes


def _mended_kml(text: str) -> str:
    """Rewrite two forms that GDAL loses: a ring outside any polygon, and several holes in one inner boundary."""
    text = re.sub(r"(</?)kml:", r"\1", text)
    pieces = re.split(r"(<Polygon\b.*?</Polygon>)", text, flags=re.DOTALL)
    pieces[::2] = [re.sub(r"(</?)LinearRing\b", r"\1LineString", each) for each in pieces[::2]]
    apart = "</LinearRing></innerBoundaryIs><innerBoundaryIs>"
    pieces[1::2] = [re.sub(r"</LinearRing>(?=\s*<LinearRing)", apart, each) for each in pieces[1::2]]
    return "".join(pieces)


def _shapefile(copy: Path) -> Iterator[Drawn]:
    """Read a Shapefile. One that declares no encoding is read byte for byte, and decoded afterwards."""
    table = copy.with_suffix(".dbf")
    code_page = table.read_bytes()[_CODE_PAGE_BYTE : _CODE_PAGE_BYTE + 1] if table.exists() else b""
    if copy.with_suffix(".cpg").exists() or code_page not in _NO_CODE_PAGE:
        yield from read_shapes(copy)
    else:
        for each in read_shapes(copy, "ISO-8859-1"):
            yield replace(each, values={_decoded(key): _decoded(value) for key, value in each.values.items()})


def _decoded(value: Any) -> Any:
    return decoded(value.encode("latin-1")) if isinstance(value, str) and not value.isascii() else value
