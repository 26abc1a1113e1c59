"""A straight flight over a simulated field, as video with a DJI log. The top of the field's picture is north."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import av
import cv2
import numpy as np
import shapely
from av.video.reformatter import Colorspace

from simulate.field import Field
from simulate.noise import smooth_noise
from uavpipe.geometry.camera import FOCAL_PER_WIDTH_AT_24MM, STRAIGHT_DOWN, view_corners, view_to_ground
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.homography import project, warp
from uavpipe.store.geojson import write_features

GROUND = LocalGround(-21.2, -47.8)
"""Its origin is the middle of the field."""
_MESH_PX = 240
_TERRAIN_GSD_M = 0.1
_SWAY_HZ = 0.7
_MIN_SEEN_S = 0.5
_AVCOL_SPC_BT709 = 1


@dataclass(frozen=True, kw_only=True)
class Flight:
    """Northwards over the middle of the field, looking straight down."""

    seconds: float = 8
    speed_m_s: float = 5
    height_m: float = 16
    """Above the mean top of the crop."""
    size_px: tuple[int, int] = (3840, 2160)
    fps: int = 30
    relief_m: float = 0
    """The crop's top lies within this of its mean, 19 times in 20."""
    sway_m: float = 0
    """How far the wind typically pushes it to either side."""
    distortion: float = 0
    """A lens's first radial coefficient; barrel distortion is negative."""
    unsteadiness: float = 1
    """1 is a hovering drone's wander of a few centimetres and tenths of a degree."""

    @property
    def times_s(self) -> np.ndarray:
        """Give each frame's time."""
        return np.arange(round(self.seconds * self.fps)) / self.fps

    @property
    def field_size_m(self) -> tuple[float, float]:
        """Give the size of a field that fills every frame."""
        width_m = 1.1 * self.height_m / FOCAL_PER_WIDTH_AT_24MM + 1
        return width_m, self.seconds * self.speed_m_s + width_m * self.size_px[1] / self.size_px[0]

    def pose(self, time_s: float) -> np.ndarray:
        """Give the camera's pose, with its wander."""
        wander = np.sin(time_s * np.array([2.1, 1.7, 1.1, 1.9, 2.6, 1.3]) + np.arange(6))
        wander *= self.unsteadiness * np.array([0.05, 0.05, 0.08, 0.007, 0.002, 0.002])
        return np.array([0, self.speed_m_s * (time_s - self.seconds / 2), self.height_m, 0, STRAIGHT_DOWN, 0]) + wander


class Camera:
    def __init__(self, field: Field, flight: Flight) -> None:
        self._field, self._flight = field, flight
        shrink = field.gsd_m * FOCAL_PER_WIDTH_AT_24MM * flight.size_px[0] / flight.height_m
        self._rgb = cv2.GaussianBlur(field.rgb, (0, 0), 0.4 / shrink) if shrink < 0.7 else field.rgb
        rng, shape = np.random.default_rng(0), tuple(np.array(field.rgb.shape[:2]) * field.gsd_m // _TERRAIN_GSD_M)
        coarse, fine, *gusts = (
            smooth_noise(tuple(map(int, shape)), cell_m / _TERRAIN_GSD_M, rng)
            for cell_m in (3, 0.6, 1.5, 1.5, 1.5, 1.5)
        )
        self._top_m, self._gusts = flight.relief_m / 2 * (0.9 * coarse + 0.45 * fine), np.dstack(gusts)
        width, height = flight.size_px
        rows = round(_MESH_PX * height / width)
        x, y = (np.arange(_MESH_PX) + 0.5) / _MESH_PX - 0.5, ((np.arange(rows) + 0.5) / rows - 0.5) * height / width
        bent = np.dstack(np.meshgrid(x, y))
        self._view = bent
        for _ in range(5):
            squares = np.square(self._view / FOCAL_PER_WIDTH_AT_24MM).sum(-1, keepdims=True)
            self._view = bent / (1 + flight.distortion * squares)

    def picture(self, time_s: float) -> np.ndarray:
        """Render the frame at a time.

        Each ray is followed to the top of the crop, which the wind has moved. Nothing hides anything.
        """
        pose = self._flight.pose(time_s)
        level_m = project(view_to_ground(pose, FOCAL_PER_WIDTH_AT_24MM), self._view)
        hit_m = level_m
        for _ in range(3):
            hit_m = level_m + (pose[:2] - level_m) * self._at(self._top_m, hit_m)[..., None] / pose[2]
        gusts, phase = self._at(self._gusts, hit_m), 2 * np.pi * _SWAY_HZ * time_s
        rest_m = hit_m - self._flight.sway_m / np.sqrt(2) * (
            gusts[..., :2] * np.cos(phase) + gusts[..., 2:] * np.sin(phase)
        )
        mesh_px = self._from_middle_px(rest_m, self._rgb, self._field.gsd_m)
        # One more point all round, in line with its neighbours, so that enlarging doesn't flatten the edges.
        mesh_px = np.pad(mesh_px, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
        step = np.array(self._view.shape[1::-1]) / self._flight.size_px
        to_mesh = np.column_stack([np.diag(step), step / 2 + 0.5])
        places_px = cv2.warpAffine(
            mesh_px, to_mesh, self._flight.size_px, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        return cv2.remap(self._rgb, places_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)  # type: ignore[call-overload]

    def _at(self, values: np.ndarray, points_m: np.ndarray) -> np.ndarray:
        x, y = self._from_middle_px(points_m, values, _TERRAIN_GSD_M).transpose(2, 0, 1)
        return cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    @staticmethod
    def _from_middle_px(points_m: np.ndarray, picture: np.ndarray, gsd_m: float) -> np.ndarray:
        return (points_m * (1, -1) / gsd_m + np.array(picture.shape[1::-1]) / 2).astype(np.float32)


def write_flight(field: Field, flight: Flight, video: Path, x264_options: dict[str, str]) -> None:
    """Write the video, and its SRT beside it."""
    camera = Camera(field, flight)
    with av.open(f"file:{video}", "w", container_options={"movflags": "faststart"}) as container:
        container.metadata["comment"] = "Simulated by uavpipe. Not real footage."
        stream = container.add_stream("libx264", rate=flight.fps, options=x264_options)
        stream.cctx.width, stream.cctx.height = flight.size_px
        stream.cctx.thread_type, stream.cctx.colorspace = "AUTO", _AVCOL_SPC_BT709
        for time_s in flight.times_s:
            picture = av.VideoFrame.from_ndarray(camera.picture(time_s), format="rgb24")
            container.mux(stream.encode(picture.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU709)))
        container.mux(stream.encode())
    video.with_suffix(".SRT").write_text("\n".join(_srt_record(flight, index) for index in range(len(flight.times_s))))


def write_truth(field: Field, flight: Flight, path: Path) -> None:
    """Write the patches in view. One that is never wholly in view for half a second has `ignore` set."""
    corners = view_corners(flight.size_px[1] / flight.size_px[0])
    to_ground = view_to_ground(np.array([flight.pose(time_s) for time_s in flight.times_s]), FOCAL_PER_WIDTH_AT_24MM)
    views_m = shapely.polygons(project(to_ground, corners))
    height_m, width_m = np.array(field.rgb.shape[:2]) * field.gsd_m
    features = []
    for patch in field.patches:
        outline_m = warp(np.array([[1, 0, -width_m / 2], [0, -1, height_m / 2], [0, 0, 1]]), patch.outline_m)
        if shapely.intersects(views_m, outline_m).any():
            ignore = bool(shapely.contains(views_m, outline_m).sum() < _MIN_SEEN_S * flight.fps)
            features.append((GROUND.to_lonlat(outline_m), {"class": patch.class_name, "ignore": ignore}))
    write_features(path, features)


def _srt_record(flight: Flight, index: int) -> str:
    """As a Mavic 3 writes it: with no camera angles."""
    east_m, north_m, height_m = flight.pose(index / flight.fps)[:3]
    place = GROUND.to_lonlat(shapely.Point(east_m, north_m))
    start, end = (datetime.min + timedelta(seconds=frame / flight.fps) for frame in (index, index + 1))
    return (
        f"{index + 1}\n{f'{start:%H:%M:%S,%f}'[:-3]} --> {f'{end:%H:%M:%S,%f}'[:-3]}\n"
        f'<font size="28">FrameCnt: {index + 1}, SIMULATED\n[color_md : default] [focal_len: 24.00] '
        f"[latitude: {place.y:.6f}] [longitude: {place.x:.6f}] [rel_alt: {height_m:.1f} abs_alt: {height_m + 550:.1f}]"
        " </font>\n"
    )
