"""The homography between two frames, by Lucas-Kanade tracking of corners (KLT) on their thumbnails."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from uavpipe.geometry.homography import normalised, project
from uavpipe.localise.thumbnails import CONTRAST, THUMBNAIL_PX, Thumbnail

INLIER_PX = 1.5
"""Of a thumbnail. Between near frames, points on one plane stay within it."""
_CORNERS = 160
"""More cost time and add little, since a homography has eight unknowns."""
_WINDOW_PX = 15
"""It holds a few plants, and is small enough to move as one."""
_MIN_POINTS = 16
"""Fewer can agree on a homography by chance."""
_MIN_INLIER_SHARE = 0.3
"""Of the corners in view. The rest may be treetops, or leaves in the wind."""
_MIN_ISOTROPY, _MIN_GRADIENT = 0.08, 2.0
"""A corner needs contrast in its weakest direction too: this share of that in its strongest, and more than noise."""
_MAX_PATCH_DIFFERENCE = 0.75 * CONTRAST
"""Unrelated patches differ by about 1.4 times the contrast."""
_MATCH_PX = 3
"""ORB places its keypoints to about a pixel of its coarsest level."""
_MAX_DISTANT_TURN_DEG = 40
"""Between two I-frames. A match that has turned further is false."""
_RIVAL_SHARE = 0.4
"""A second motion with this share of the best one's matches makes it ambiguous."""


@dataclass(frozen=True)
class HomographyFit:
    """A homography between two views, and the matches that it rests on."""

    to_reference: np.ndarray
    """From the image's view to the reference's."""
    in_reference: np.ndarray
    in_image: np.ndarray
    """(n, 2) inliers, in each of the views."""
    scatter: float
    """The matches' median residual, in view widths: depth, wind, distortion and noise."""
    inlier_share: float = 1.0


class KltTracker:
    """Measures later frames against one reference, so that errors don't add up frame by frame."""

    def __init__(self, thumbnail: Thumbnail) -> None:
        self.thumbnail = thumbnail

    @property
    def is_blank(self) -> bool:
        """Tell whether nothing can be made out: a lens cap, clear sky, or a smear."""
        return len(self._corners_px) < _MIN_POINTS // 4

    def follow(self, image: Thumbnail, guess: np.ndarray, inlier_px: float = INLIER_PX) -> HomographyFit | None:
        """Measure the homography, starting from a `guess` of it. None if the pictures don't show the same thing."""
        if len(self._corners_px) < _MIN_POINTS or image.aspect != self.thumbnail.aspect:
            return None
        fit = self._refine(image, guess, inlier_px)
        if fit is None and (rough := _fit_matches(*self._match_features(image), _MATCH_PX / THUMBNAIL_PX)):
            fit = self._refine(image, rough[0], inlier_px)
        return fit

    def follow_from_afar(self, image: Thumbnail, inlier_px: float) -> HomographyFit | None:
        """Measure the homography with no guess.

        None also if it is ambiguous: in an even crop, a shift of one row further fits many features too.
        """
        in_image, in_reference = self._match_features(image, _MAX_DISTANT_TURN_DEG)
        within = max(_MATCH_PX, inlier_px) / THUMBNAIL_PX
        if not (rough := _fit_matches(in_image, in_reference, within)):
            return None
        homography, inliers = rough
        outliers = np.linalg.norm(project(homography, in_image) - in_reference, axis=1) > 2 * within
        if outliers.sum() > _RIVAL_SHARE * inliers:
            _, agree = cv2.estimateAffinePartial2D(
                in_image[outliers], in_reference[outliers], ransacReprojThreshold=within
            )
            if agree.sum() > _RIVAL_SHARE * inliers:
                return None
        return self._refine(image, homography, inlier_px)

    @cached_property
    def _corners_px(self) -> np.ndarray:
        pixels = self.thumbnail.pixels
        spacing_px = np.sqrt(pixels.size / _CORNERS) * 0.6
        corners = cv2.goodFeaturesToTrack(pixels, _CORNERS, 0.01, spacing_px, mask=_textured(pixels), blockSize=5)
        return np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)

    def _refine(self, image: Thumbnail, guess: np.ndarray, inlier_px: float) -> HomographyFit | None:
        """Undo the guessed motion, then find what is left by Lucas-Kanade, which can't follow a turn itself."""
        to_view, size_px = self.thumbnail.to_view, self.thumbnail.pixels.shape[::-1]
        guess_px = np.linalg.inv(to_view) @ guess @ image.to_view
        expected_px = project(np.linalg.inv(guess_px), self._corners_px)
        margin_px = _WINDOW_PX // 2
        inside = (expected_px > margin_px) & (expected_px < np.subtract(image.pixels.shape[::-1], margin_px + 1))
        start_px = self._corners_px[inside.all(1)]
        if len(start_px) < _MIN_POINTS:
            return None
        undone = cv2.warpPerspective(image.pixels, guess_px, size_px, borderValue=(128,))
        end_px, found, difference = cv2.calcOpticalFlowPyrLK(
            self.thumbnail.pixels, undone, start_px, start_px.copy(), winSize=(_WINDOW_PX, _WINDOW_PX), maxLevel=2
        )
        good = found.ravel().astype(bool) & (difference.ravel() < _MAX_PATCH_DIFFERENCE)
        needed = max(_MIN_POINTS, _MIN_INLIER_SHARE * len(start_px))
        if good.sum() < needed:
            return None
        start_px, end_px = start_px[good], end_px[good]
        rest_px, mask = cv2.findHomography(end_px, start_px, cv2.RANSAC, inlier_px)
        if rest_px is None or mask.sum() < needed or np.linalg.det(rest_px) <= 0:
            return None
        inliers = mask.ravel().astype(bool)
        scatter_px = np.median(np.linalg.norm(project(rest_px, end_px) - start_px, axis=1))
        return HomographyFit(
            to_reference=normalised(to_view @ rest_px @ np.linalg.inv(to_view) @ guess),
            in_reference=project(to_view, start_px[inliers]),
            in_image=project(np.linalg.inv(guess) @ to_view, end_px[inliers]),
            scatter=float(scatter_px * to_view[0, 0]),
            inlier_share=float(inliers.sum() / len(good)),
        )

    def _match_features(self, image: Thumbnail, max_turn_deg: float = 180) -> tuple[np.ndarray, np.ndarray]:
        """Match points of the two views. It is slow and rough, but needs no guess: for a jerk, or a skipped GOP."""
        (here, here_bits), (there, there_bits) = image.features, self.thumbnail.features
        if min(len(here), len(there)) < _MIN_POINTS:
            return np.zeros((0, 2)), np.zeros((0, 2))
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(here_bits, there_bits)
        pairs = [(here[match.queryIdx], there[match.trainIdx]) for match in matches]
        pairs_px = [(a.pt, b.pt) for a, b in pairs if abs((a.angle - b.angle + 180) % 360 - 180) <= max_turn_deg]
        here_px, there_px = np.reshape(pairs_px, (-1, 2, 2)).transpose(1, 0, 2)
        return project(image.to_view, here_px), project(self.thumbnail.to_view, there_px)


def _textured(pixels: np.ndarray) -> np.ndarray:
    """Mark where the picture varies in every direction. Along a plain stripe, any motion looks like none."""
    dx, dy = (cv2.Sobel(pixels, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, xy, yy = (cv2.blur(product, (_WINDOW_PX, _WINDOW_PX)) for product in (dx * dx, dx * dy, dy * dy))
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    textured = (mean - spread > np.maximum(_MIN_ISOTROPY * (mean + spread), _MIN_GRADIENT**2)).astype(np.uint8)
    textured[:_WINDOW_PX] = textured[-_WINDOW_PX:] = 0  # filters mirror the picture at its edges, stripes too
    textured[:, :_WINDOW_PX] = textured[:, -_WINDOW_PX:] = 0
    return textured


def _fit_matches(in_image: np.ndarray, in_reference: np.ndarray, within: float) -> tuple[np.ndarray, int] | None:
    """Fit a homography, and count the matches that agree with it to `within` view widths."""
    if len(in_image) < _MIN_POINTS:
        return None
    matrix, inliers = cv2.findHomography(in_image, in_reference, cv2.USAC_DEFAULT, within)  # it gives up early on noise
    if matrix is None or inliers.sum() < _MIN_POINTS or not 0.25 < np.linalg.det(matrix) < 4:
        return None
    return normalised(matrix), int(inliers.sum())
