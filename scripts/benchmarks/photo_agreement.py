"""How far apart the same feature lands on the ground, seen from two real drone photos."""

from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from uavpipe.geometry.camera import px_to_view
from uavpipe.geometry.homography import project
from uavpipe.localise.photos import PhotoLocaliser
from uavpipe.settings import CameraSettings
from uavpipe.sources.intrinsics import Intrinsics
from uavpipe.sources.photos import read_photo

_SHRINK, _MIN_MATCHES = 0.4, 30


def gaps_m(folder: Path) -> dict[tuple[str, str], np.ndarray]:
    """Measure how far apart each pair of photos puts the same features.

    The features are AKAZE's, which the product does not use, and may lie at any height.
    """
    photos = [read_photo(path) for path in sorted(folder.glob("*.JPG"))]
    trajectory = PhotoLocaliser(photos, CameraSettings(), Intrinsics()).finish()
    features = []
    for photo in photos:
        grey = np.asarray(cv2.imread(str(photo.path), cv2.IMREAD_GRAYSCALE))
        small = cv2.resize(grey, None, fx=_SHRINK, fy=_SHRINK, interpolation=cv2.INTER_AREA)
        points, descriptors = cv2.AKAZE.create(threshold=0.002).detectAndCompute(small, None)
        features.append((np.array([point.pt for point in points]), descriptors))
    to_view, gaps = px_to_view((small.shape[1], small.shape[0])), {}
    for a, b in combinations(range(len(photos)), 2):
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(features[a][1], features[b][1], 2)
        rows = np.array([(m.queryIdx, m.trainIdx) for m, n in pairs if m.distance < 0.75 * n.distance]).reshape(-1, 2)
        if len(rows) < _MIN_MATCHES:
            continue
        a_px, b_px = features[a][0][rows[:, 0]], features[b][0][rows[:, 1]]
        true = cv2.findFundamentalMat(a_px, b_px, cv2.FM_RANSAC, 2)[1].ravel() > 0
        if true.sum() >= _MIN_MATCHES:
            a_m, b_m = (
                trajectory.camera(key).points_to_ground(project(to_view, px[true]))
                for key, px in ((a, a_px), (b, b_px))
            )
            gaps[photos[a].path.stem, photos[b].path.stem] = np.linalg.norm(a_m - b_m, axis=1)
    return gaps
