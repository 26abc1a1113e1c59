"""KML for Google Earth."""

import html
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import shapely

from uavpipe.products.colours import LEVEL_OPACITIES, NOT_SEEN_COLOUR, WHITE
from uavpipe.products.exports.layers import Layer


def write_kml(path: Path, title: str, layers: Mapping[str, Layer], class_colours: Mapping[str, str]) -> None:
    """Write the layers as KML, coloured by class and level."""
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2"><Document>')
        file.writelines(_parts(title, layers, class_colours))
        file.write("</Document></kml>")


def _parts(title: str, layers: Mapping[str, Layer], class_colours: Mapping[str, str]) -> Iterator[str]:
    """Yield the document's text a placemark at a time, since a tree of them all would fill the memory."""
    yield f"<name>{html.escape(title)}</name>"
    styles = {name: f"class{number}" for number, name in enumerate(class_colours)}
    for name, colour in class_colours.items():
        yield _style(styles[name], colour, 0.2)
        for level, opacity in LEVEL_OPACITIES.items():
            yield _style(f"{styles[name]}-{level}", NOT_SEEN_COLOUR if level == "not_seen" else colour, opacity)
    yield _style("note", WHITE, 0) + "<Folder><name>Findings</name>"
    for shape, values in (*layers["findings"].rows, *layers["finding_points"].rows):
        yield _placemark(
            f"{values['id']} {values['class']}", styles[values["symptom"] or values["class"]], shape, values
        )
    yield "</Folder><Folder><name>Zones</name>"
    for shape, values in layers["zones"].rows:
        style = f"{styles[values['class']]}-{values['level']}"
        yield _placemark(f"Zone {values['zone']}: {values['class']}", style, shape, values)
    yield "</Folder><Folder><name>Field notes</name>"
    for shape, values in layers["field_notes"].rows:
        yield _placemark(f"Note: {values['class'] or values['date']}", "note", shape, values)
    yield "</Folder>"


def _add(parent: Element, tag: str, text: str) -> None:
    SubElement(parent, tag).text = text


def _style(name: str, colour: str, opacity: float) -> str:
    """Write a style whose balloon is our escaped text. Google Earth's own would show the name and data as HTML."""
    style, bgr = Element("Style", id=name), colour[5:7] + colour[3:5] + colour[1:3]
    for part, alpha in (("IconStyle", "ff"), ("LineStyle", "ff"), ("PolyStyle", f"{round(255 * opacity):02x}")):
        _add(SubElement(style, part), "color", alpha + bgr)
    _add(SubElement(style, "BalloonStyle"), "text", "$[description]")
    return tostring(style, "unicode")


def _placemark(name: str, style: str, shape: shapely.Geometry, values: Mapping[str, Any]) -> str:
    known = {key: str(value) for key, value in values.items() if value is not None}
    mark = Element("Placemark")
    _add(mark, "name", name)
    _add(mark, "description", "<br>".join(html.escape(f"{key}: {text}") for key, text in known.items()))
    _add(mark, "styleUrl", f"#{style}")
    data = SubElement(mark, "ExtendedData")
    for key, text in known.items():
        _add(SubElement(data, "Data", name=key), "value", text)
    _shape(mark, shape)
    return tostring(mark, "unicode")


def _shape(mark: Element, shape: shapely.Geometry) -> None:
    if isinstance(shape, shapely.Point):
        _coordinates(SubElement(mark, "Point"), shape)
        return
    parts = shapely.get_parts(shape)
    holder = SubElement(mark, "MultiGeometry") if len(parts) > 1 else mark
    for part in parts:
        polygon = SubElement(holder, "Polygon")
        for number, ring in enumerate(shapely.get_rings(part)):
            side = SubElement(polygon, "innerBoundaryIs" if number else "outerBoundaryIs")
            _coordinates(SubElement(side, "LinearRing"), ring)


def _coordinates(parent: Element, shape: shapely.Geometry) -> None:
    _add(parent, "coordinates", " ".join(f"{x:.9f},{y:.9f}" for x, y in shapely.get_coordinates(shape).tolist()))
