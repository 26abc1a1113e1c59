"""What a user would write without uavpipe: detect on frames, track, and place each track by the true camera poses.

It runs as a process of its own, and shares no code with the product but the switches that keep libraries offline.
"""

import argparse
import json
import os
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyproj

from uavpipe.support.offline import isolate_libraries

TRACKERS = ("bytetrack", "botsort")
_TILE_PX, _OVERLAP_PX, _MIN_SCORE = 640, 100, 0.1
_ORIGIN = "+proj=aeqd +lat_0=25.13 +lon_0=102.75 +datum=WGS84"
"""fly.py's."""
Detect = Callable[[np.ndarray], np.ndarray]
"""From a BGR frame to rows of left, top, right, bottom, score and class."""


class Tracks:
    def __init__(self, ground_to_frame: np.ndarray) -> None:
        self._to_ground = np.linalg.inv(ground_to_frame)
        self._rows: dict[int, list[tuple[np.ndarray, int]]] = defaultdict(list)

    def add(self, frame: int, rows: np.ndarray) -> None:
        """Add a frame's rows: a box's four sides, then its id, score and class."""
        for row in rows:
            x, y, w = self._to_ground[frame] @ (*(row[:2] + row[2:4]) / 2, 1)
            self._rows[int(row[4])].append((np.array([x, y]) / w, int(row[6])))

    def write(self, path: Path, names: dict[int, str], step: int) -> None:
        """Write each track as a finding, placed by the true camera."""
        to_lonlat, features = pyproj.Transformer.from_crs(_ORIGIN, "EPSG:4326", always_xy=True).transform, []
        for rows in self._rows.values():
            places_m, classes = zip(*rows, strict=True)
            point = {"type": "Point", "coordinates": to_lonlat(*np.median(places_m, axis=0))}
            properties = {"class": names[Counter(classes).most_common(1)[0][0]], "frames": step * len(rows)}
            features.append({"type": "Feature", "geometry": point, "properties": properties})
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def open_model(weights: Path) -> Any:
    """Load weights with Ultralytics, on all cores."""
    import torch
    from ultralytics import YOLO

    model = YOLO(weights, task="segment")
    model.add_callback("on_predict_start", lambda _: torch.set_num_threads(os.cpu_count() or 1))  # or one would idle
    return model


def to_openvino(weights: Path, folder: Path) -> Path:
    """Export weights for OpenVINO, as Ultralytics does it."""
    from ultralytics import YOLO

    return Path(YOLO(shutil.copy(weights, folder)).export(format="openvino", imgsz=_TILE_PX))


def with_supervision(model: Any, options: dict[str, Any]) -> Detect:
    """Make a detector from supervision's slicer.

    Masks are dropped, which favours it: the slicer would make each as large as the frame.
    """
    import supervision as sv

    def on_tiles(tiles: list[np.ndarray]) -> list[sv.Detections]:
        boxes = [result.boxes.data.float().cpu().numpy() for result in model(tiles, **options)]
        return [sv.Detections(rows[:, :4], confidence=rows[:, 4], class_id=rows[:, 5].astype(int)) for rows in boxes]

    on_cuda = options["device"] == "cuda"
    callback: Any = on_tiles if on_cuda else lambda tile: on_tiles([tile])[0]
    slicer = sv.InferenceSlicer(callback, _TILE_PX, _OVERLAP_PX, batch_size=32 if on_cuda else 1)

    def detect(bgr: np.ndarray) -> np.ndarray:
        found: Any = slicer(bgr)
        return np.column_stack([found.xyxy, found.confidence, found.class_id]) if len(found) else np.zeros((0, 6))

    return detect


def with_sahi(model: Any, options: dict[str, Any]) -> Detect:
    """Make a detector from SAHI, on the same tiles as the slicer and without its pass over the whole frame."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    wrapped = AutoDetectionModel.from_pretrained(
        "ultralytics", model=model, confidence_threshold=_MIN_SCORE, device=options["device"], image_size=_TILE_PX
    )
    overlap, batch = _OVERLAP_PX / _TILE_PX, 32 if options["device"] == "cuda" else 1

    def detect(bgr: np.ndarray) -> np.ndarray:
        rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        found = get_sliced_prediction(
            rgb, wrapped, _TILE_PX, _TILE_PX, overlap, overlap, perform_standard_pred=False, verbose=0, batch_size=batch
        ).object_prediction_list
        return np.reshape([(*each.bbox.to_xyxy(), each.score.value, each.category.id) for each in found], (-1, 6))

    return detect


def frames(video: Path, step: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield every `step`th frame with its index."""
    capture, index = cv2.VideoCapture(str(video)), 0
    while capture.grab():
        if index % step == 0:
            yield index, capture.retrieve()[1]
        index += 1


def track_sliced(detect: Detect, video: Path, step: int, tracks: dict[str, Tracks]) -> dict[str, float]:
    """Give the same detections to each tracker, and time each in seconds."""
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers import BOTSORT, BYTETracker
    from ultralytics.utils import ROOT, YAML, IterableSimpleNamespace

    trackers = {
        name: kind(IterableSimpleNamespace(**YAML.load(ROOT / f"cfg/trackers/{name}.yaml")))
        for name, kind in zip(TRACKERS, (BYTETracker, BOTSORT), strict=True)
    }
    seconds = dict.fromkeys(trackers, 0.0)
    for index, bgr in frames(video, step):
        boxes = Boxes(detect(bgr), bgr.shape[:2])
        for name, tracker in trackers.items():
            started_s = time.perf_counter()
            tracks[name].add(index, tracker.update(boxes, bgr))
            seconds[name] += time.perf_counter() - started_s
    return seconds


def track_whole(model: Any, options: dict[str, Any], video: Path, tracks: Tracks) -> dict[str, float]:
    """Track on whole frames, as Ultralytics does by default."""
    for index, result in enumerate(model.track(video, stream=True, tracker="bytetrack.yaml", **options)):
        if result.boxes.is_track:
            tracks.add(index, result.boxes.data.cpu().numpy())
    return {"bytetrack": 0}


def main() -> None:
    """Run the peer that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["whole", "supervision", "sahi", "export"])
    for name in ("video", "weights", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--step", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    isolate_libraries()
    given.folder.mkdir(parents=True, exist_ok=True)
    if given.way == "export":
        print(to_openvino(given.weights, given.folder))
        return
    options = {"imgsz": _TILE_PX, "conf": _MIN_SCORE, "device": given.device, "verbose": False}
    options |= {"quantize": 16} if given.device == "cuda" else {}
    model, poses = open_model(given.weights), np.load(given.video.with_name("ground_to_frame.npy"))
    tracks = {name: Tracks(poses) for name in TRACKERS}
    if given.way == "whole":
        seconds = track_whole(model, options, given.video, tracks["bytetrack"])
    else:
        detect = (with_sahi if given.way == "sahi" else with_supervision)(model, options)
        seconds = track_sliced(detect, given.video, given.step, tracks)
    for name in seconds:
        tracks[name].write(given.folder / f"{name}.geojson", model.names, given.step)
    (given.folder / "tracker_seconds.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main()
