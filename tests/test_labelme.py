"""What LabelMe writes besides objects."""

import json

import numpy as np
import pytest
from PIL import Image

from uavpipe.tiling.resampling import PADDING_RGB
from uavpipe.training.data_set import read_data_set
from uavpipe.training.prepare import at_scale


def save_picture(path):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.full((100, 100, 3), 200, np.uint8)).save(path)


@pytest.mark.parametrize("classes", [(), ("weed",)])
def test_an_ignored_region_is_no_class_and_is_blanked(tmp_path, classes):
    corners = {"weed": [[10, 10], [60, 60]], "__ignore__": [[50, 50], [90, 90]]}
    shapes = [{"label": name, "points": points, "shape_type": "rectangle"} for name, points in corners.items()]
    (tmp_path / "a.json").write_text(json.dumps({"shapes": shapes}))
    save_picture(tmp_path / "a.png")
    data = read_data_set(tmp_path, classes)
    (picture,) = data.pictures
    assert (data.classes, len(picture.labels), picture.ignored_px.area) == (("weed",), 1, 40**2 - 10**2)
    is_blank = (at_scale(picture, data.classes, 2, 64).rgb == PADDING_RGB).all(-1)
    assert (is_blank.sum(), is_blank[150, 150], is_blank[110, 110]) == (4 * (40**2 - 10**2), True, False)


def test_its_voc_export_is_read_from_the_plain_pictures(tmp_path):
    box = "<bndbox><xmin>20.0</xmin><ymin>20.0</ymin><xmax>70.0</xmax><ymax>70.0</ymax></bndbox>"
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "Annotations/a.xml").write_text(f"<annotation><object><name>weed</name>{box}</object></annotation>")
    for folder in ("JPEGImages", "AnnotationsVisualization"):
        save_picture(tmp_path / folder / "a.jpg")
    (picture,) = read_data_set(tmp_path).pictures
    assert (picture.picture, len(picture.labels)) == (tmp_path / "JPEGImages/a.jpg", 1)
