"""Small pictures of coloured shapes, labelled in each tool's own way."""

import json

import cv2
import numpy as np
import yaml
from PIL import Image

CLASSES = ["red_rot", "rust"]
COLOURS_RGB = [(220, 40, 40), (40, 40, 220)]
SIZE_PX = (128, 96)


def scene(seed):
    """A picture, and a class id and a triangle's corners for each of its two objects."""
    rng = np.random.default_rng(seed)
    rgb = rng.integers(90, 140, (SIZE_PX[1], SIZE_PX[0], 3), np.uint8)
    objects = []
    for left, class_id in zip((4, 68), rng.permutation(2), strict=True):
        corners = np.array([(0, 0), (44, 4), (8, 40)]) + np.array([left + rng.integers(10), 4 + rng.integers(40)])
        cv2.fillPoly(rgb, [corners], COLOURS_RGB[class_id])
        objects.append((int(class_id), corners))
    return rgb, objects


def save(rgb, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def labelme(folder, stems):
    for seed, stem in enumerate(stems):
        rgb, objects = scene(seed)
        save(rgb, folder / f"{stem}.png")
        shapes = [{"label": CLASSES[c], "points": p.tolist(), "shape_type": "polygon"} for c, p in objects]
        size = {"imageWidth": SIZE_PX[0], "imageHeight": SIZE_PX[1]}
        write(folder / f"{stem}.json", json.dumps({"shapes": shapes, "imagePath": "..\\old\\x.png"} | size, indent=1))
    return folder


def yolo(folder, stems, boxes=False):
    write(folder / "data.yaml", yaml.safe_dump({"train": "../train/images", "names": dict(enumerate(CLASSES))}))
    write(folder / "README.roboflow.txt", "Exported on a Tuesday")
    for seed, stem in enumerate(stems):
        rgb, objects = scene(seed)
        part, _, name = stem.rpartition("/")
        save(rgb, folder / part / "images" / f"{name}.png")
        rows = [(c, np.array([(p.min(0) + p.max(0)) / 2, np.ptp(p, axis=0)]) if boxes else p) for c, p in objects]
        lines = [" ".join(map(str, [c, *(values / SIZE_PX).ravel()])) for c, values in rows]
        write(folder / part / "labels" / f"{name}.txt", "\n".join(lines) + "\n")
    return folder


def voc(folder, stems):
    for seed, stem in enumerate(stems):
        rgb, objects = scene(seed)
        save(rgb, folder / "JPEGImages" / f"{stem}.png")
        save(rgb // 2, folder / "SegmentationClass" / f"{stem}.png")
        write(folder / "ImageSets/Main/default.txt", "\n".join(stems))
        box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
        items = [f"<object><name>{CLASSES[c]}</name>{box.format(*p.min(0), *p.max(0))}</object>" for c, p in objects]
        head = f"<annotation><filename>{stem}.png</filename><size><width>128</width><height>96</height></size>"
        write(folder / "Annotations" / f"{stem}.xml", "\n".join([head, *items, "</annotation>"]))
    return folder


def coco(folder, stems):
    images, annotations = [], []
    for seed, stem in enumerate(stems):
        rgb, objects = scene(seed)
        save(rgb, folder / "images/default" / f"{stem}.png")
        images.append({"id": seed, "file_name": f"{stem}.png", "width": SIZE_PX[0], "height": SIZE_PX[1]})
        annotations += [
            {"image_id": seed, "category_id": c + 1, "segmentation": [p.ravel().tolist()]} for c, p in objects
        ]
    categories = [{"id": index, "name": name} for index, name in enumerate(["supercategory", *CLASSES])]
    lines = ",\n".join(map(json.dumps, annotations))
    head = json.dumps({"categories": categories, "images": images})[:-1]
    write(folder / "annotations/instances_default.json", f'{head}, "annotations": [\n{lines}]}}')
    return folder
