import json
import shutil

import labelling
import numpy as np
import pytest
import shapely
import supervision as sv
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from labelling import CLASSES, coco, labelme, scene, voc, yolo
from PIL import Image

from uavpipe import InputError
from uavpipe.training.data_set import read_data_set
from uavpipe.training.prepare import at_scale, pieces
from uavpipe.training.split import split_data_set

STEMS = [f"IMG_{number}" for number in range(20)]


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize("writer", [labelme, yolo, voc, coco, lambda *given: yolo(*given, boxes=True)])
def test_every_format_gives_the_same_objects(tmp_path, writer):
    data = read_data_set(writer(tmp_path, STEMS[:12]))
    assert (data.classes, data.notes) == (tuple(CLASSES), [])
    for seed, picture in enumerate(data.pictures):
        assert picture.picture.stem == STEMS[seed]
        for label, (class_id, corners) in zip(picture.labels, scene(seed)[1], strict=True):
            assert label.class_name == CLASSES[class_id]
            np.testing.assert_allclose(label.outline_px.bounds, np.r_[corners.min(0), corners.max(0)] - 0.5)
            assert label.outline_px.area == pytest.approx(44 * 40 if label.is_box else 864)


@pytest.mark.parametrize(
    ("writer", "file", "old", "new", "message"),
    [
        (yolo, "labels/IMG_0.txt", "\n1 ", "\n7 ", r"IMG_0.txt, line 2: class 7"),
        (yolo, "labels/IMG_0.txt", "\n1 ", "\n1 x", r"IMG_0.txt, line 2: a number was expected"),
        (yolo, "labels/IMG_0.txt", "\n1 ", "\n1 0.5 ", r"line 2: a box has 4 numbers"),
        (yolo, "labels/IMG_0.txt", "\n1 0", "\n1 80", r"line 2: 80.* is not a share"),
        (yolo, "labels/IMG_0.txt", "\n", "\n0 nan 0.5 0.1 0.1\n", r"line 2: .*ordinary numbers"),
        (yolo, "labels/IMG_0.txt", "\n", "\n0 0.5 0.5 0 0.1\n", r"line 2: .*no area"),
        (yolo, "data.yaml", "1: rust", "1:", r"line 2: the label has no class"),
        (yolo, "data.yaml", "names", "nomes", r"no class names"),
        (
            voc,
            "Annotations/IMG_0.xml",
            "rust</name><bndbox><xmin>",
            "rust</name><bndbox><xmin>x",
            r"xml, line 3: a num",
        ),
        (voc, "Annotations/IMG_0.xml", "</object>", "</objekt>", r"IMG_0.xml, line 2: this is not valid XML"),
        (voc, "Annotations/IMG_0.xml", "<width>128", "<width>256", r"line 1: .*resized or turned"),
        (labelme, "IMG_0.json", '"label": "rust"', '"lable": "rust"', r"IMG_0.json, line 21: 'label' is missing"),
        (labelme, "IMG_0.json", '"polygon"', '"point"', r"IMG_0.json, line 3: a 'point' has no area"),
        (labelme, "IMG_0.json", '"rust",', '"rust"', r"IMG_0.json, line 23: this is not valid JSON"),
        (
            coco,
            "annotations/instances_default.json",
            '"category_id": 2',
            '"category_id": 9',
            r"line 3: .*category_id 9",
        ),
        (coco, "annotations/instances_default.json", "IMG_1.png", "gone.png", r"line 1: its picture gone.png is miss"),
    ],
)
def test_a_bad_label_is_named_by_file_and_line(tmp_path, writer, file, old, new, message):
    replace_in(writer(tmp_path, STEMS[:2]) / file, old, new)
    with pytest.raises(InputError, match=message):
        read_data_set(tmp_path)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([labelme, yolo, voc, coco]), st.floats(0, 1), st.integers(0, 6), st.text('0129-.,e"<>[]{}: \n'))
def test_mangled_labels_are_read_or_refused(tmp_path, writer, place, length, junk):
    shutil.rmtree(tmp_path)
    file = next(
        path
        for path in writer(tmp_path, ["IMG_0"]).rglob("*")
        if path.stem in ("IMG_0", "instances_default") and path.suffix != ".png"
    )
    text = file.read_text()
    start = int(place * len(text))
    file.write_text(text[:start] + junk + text[start + length :])
    try:
        labels = read_data_set(tmp_path).pictures[0].labels
    except InputError as error:
        assert str(tmp_path) in str(error)
    else:
        assert all(shapely.box(-1, -1, 128, 96).contains(label.outline_px) for label in labels)


def test_class_names_are_one_in_any_spelling_and_can_be_fixed(tmp_path):
    replace_in(labelme(tmp_path, STEMS[:2]) / "IMG_1.json", "red_rot", "Red Rot ")
    assert read_data_set(tmp_path).classes == ("red_rot", "rust")
    with pytest.raises(InputError, match=r"IMG_0.json, line 21: 'rust' is not one of the classes red-rot"):
        read_data_set(tmp_path, ["red-rot"])


def test_a_picture_with_no_label_file_is_background_only_in_yolos_layout(tmp_path):
    (yolo(tmp_path / "a", STEMS[:3]) / "labels/IMG_1.txt").unlink()
    (labelme(tmp_path / "b", STEMS[:3]) / "IMG_1.json").unlink()
    assert [len(each.labels) for each in read_data_set(tmp_path / "a").pictures] == [2, 0, 2]
    assert read_data_set(tmp_path / "b").notes == ["1 pictures have no label file, and are left out."]


def test_labels_whose_picture_is_missing_are_named(tmp_path):
    (yolo(tmp_path, STEMS[:2]) / "images/IMG_1.png").unlink()
    with pytest.raises(InputError, match=r"IMG_1.txt, line 1: its picture IMG_1 is missing"):
        read_data_set(tmp_path)


def test_a_cvat_mask_and_a_sideways_photo(tmp_path):
    mask = np.zeros((96, 128), bool)
    mask[10:30, 50:90] = True
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(255 * mask.astype(np.uint8))).save(tmp_path / "a.jpg", exif=exif)
    item = {"image_id": 1, "category_id": 1, "iscrowd": 1}
    item["segmentation"] = {"size": [96, 128], "counts": sv.mask_to_rle(mask)}
    images, categories = [{"id": 1, "file_name": "a.jpg", "width": 128, "height": 96}], [{"id": 1, "name": "x"}]
    (tmp_path / "c.json").write_text(json.dumps({"images": images, "categories": categories, "annotations": [item]}))
    sample = at_scale(read_data_set(tmp_path).pictures[0], ["x"], 0.5, 64)
    np.testing.assert_allclose(sample.outlines_px[0].bounds, (24.5, 4.5, 44.5, 14.5))
    assert sample.rgb[5:15, 25:45].min() > 200 > 5 * sample.rgb[16:].max()


def parts_of(folder):
    split = split_data_set(read_data_set(folder))
    return {part: [each.picture for each in pictures] for part, pictures in split.parts.items()}


@pytest.mark.parametrize(
    "pattern",
    [
        "IMG_{source}_jpg.rf.{copy}ab3",
        "IMG_{source}_flip{copy}",
        "IMG_{source}_tile_{copy}_0",
        "DJI_{source}_frame_{copy}",
        "DJI_{source}_mp4-{copy}_jpg.rf.c{copy}",
        "flight{source}/DJI_{copy}",
    ],
)
def test_copies_and_frames_of_one_source_stay_together(tmp_path, pattern):
    stems = {pattern.format(source=source, copy=copy): source for source in range(10) for copy in range(3)}
    parts = parts_of(labelme(tmp_path, stems))
    sources = [{stems[str(path.relative_to(tmp_path))[:-4]] for path in paths} for paths in parts.values()]
    assert [len(each) for each in sources] == [7, 2, 1]


@pytest.mark.parametrize("pattern", ["red_rot_{}", "map1_tile_{}"])
def test_names_that_only_look_like_copies_lose_no_picture(tmp_path, pattern):
    parts = parts_of(labelme(tmp_path, [pattern.format(number) for number in range(20)]))
    assert [len(paths) for paths in parts.values()] == [14, 4, 2]


def test_a_ready_made_split_is_kept_unless_it_leaks(tmp_path):
    stems = [f"{part}/IMG_{n}_jpg.rf.a{n}" for n, part in enumerate(["test", "valid"] * 3 + ["train"] * 4)]
    parts = parts_of(yolo(tmp_path / "clean", stems))
    assert [{path.parts[-3] for path in paths} for paths in parts.values()] == [{"train"}, {"valid"}, {"test"}]
    parts = parts_of(yolo(tmp_path / "leaky", [*stems, "train/IMG_0_jpg.rf.b"]))
    assert [sum("IMG_0_" in path.name for path in paths) for paths in parts.values()] == [2, 0, 0]


def test_one_flight_is_split_into_runs_and_one_picture_into_strips(tmp_path):
    parts = parts_of(labelme(tmp_path / "flight", [f"frame_{number}" for number in range(10)]))
    assert [path.stem for path in parts["valid"]] == ["frame_7", "frame_8"]

    labelling.save(np.zeros((100, 1000, 3), np.uint8), tmp_path / "field/map.png")
    rows = [f"0 {x / 20 + 0.025} 0.5 0.02 0.2" for x in range(20)]
    labelling.write(tmp_path / "field/map.txt", "\n".join(rows))
    split = split_data_set(read_data_set(tmp_path / "field", ["weed"]))
    samples = [at_scale(picture, ["weed"], 1, 64) for (picture,) in split.parts.values()]
    assert [(sample.rgb.shape[1], len(sample.class_ids)) for sample in samples] == [(700, 14), (200, 4), (100, 2)]
    cut = list(pieces(samples[0], 64))
    assert max(max(piece.rgb.shape) for piece in cut) <= 128
    assert sum(shapely.area(piece.outlines_px).sum() for piece in cut) >= 14 * 400 - 1
