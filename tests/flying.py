"""Small simulated flights over coloured patches. The camera here shares no code with the product's."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pyproj
import shapely
from scipy.spatial.transform import Rotation

GSD_M = 0.024
SIZE_PX = (960, 540)
FOCAL_PX = 0.7 * SIZE_PX[0]
FPS = 10
ORIGIN_LAT, ORIGIN_LON = -21.2, -47.8
COLOURS_RGB = {"red": (225, 40, 40), "blue": (40, 40, 225)}
TO_LONLAT = pyproj.Transformer.from_crs(
    f"+proj=tmerc +lat_0={ORIGIN_LAT} +lon_0={ORIGIN_LON} +datum=WGS84", "EPSG:4326", always_xy=True
)


def to_metres(geometry):
    return shapely.transform(geometry, lambda x, y: TO_LONLAT.transform(x, y, direction="INVERSE"), interleaved=False)


class Ground:
    """A square of mottled soil, centred on the origin, with (class, outline in metres) patches painted on."""

    def __init__(self, patches, side_m=100):
        self.patches = patches
        side_px = round(side_m / GSD_M)
        rng = np.random.default_rng(1)
        grey = sum(
            cv2.resize(rng.standard_normal((side_px // cell,) * 2, np.float32), (side_px,) * 2) for cell in (4, 11, 40)
        )
        base = np.full((side_px, side_px, 3), (120, 125, 105), np.uint8)
        self.metres_to_px = np.array([[1 / GSD_M, 0, side_px / 2], [0, -1 / GSD_M, side_px / 2], [0, 0, 1]])
        for name, outline in patches:
            ring_px = cv2.perspectiveTransform(np.array([outline.exterior.coords]), self.metres_to_px)
            cv2.fillPoly(base, np.rint(16 * ring_px).astype(np.int32), COLOURS_RGB[name], shift=4)
        self.rgb = cv2.add(base, cv2.merge([16 * grey] * 3), dtype=cv2.CV_8U)


def scattered_plants(side_m=100, spacing_m=3.0):
    rng = np.random.default_rng(2)
    steps = np.arange(-side_m / 2 + 2, side_m / 2 - 2, spacing_m)
    centres = [np.array([x, y]) + rng.uniform(-0.8, 0.8, 2) for x in steps for y in steps]
    return [(str(rng.choice(["red", "blue"])), shapely.Point(xy).buffer(rng.uniform(0.25, 0.5), 6)) for xy in centres]


@dataclass
class Flight:
    """`waypoints` are rows of seconds, east, north, height, yaw and pitch in degrees."""

    ground: Ground
    waypoints: list
    gimbal: bool = False
    compass: bool = False
    """The airframe's yaw is logged too, with the same error."""
    yaw_error_deg: float = 0
    canopy_m: float = 0
    decimals: int = 6
    gps_error_m: object = lambda time_s: (0, 0)
    """Gives None for no fix."""
    spoil: object = lambda time_s, rgb: rgb
    times_s: np.ndarray = field(default=None)

    def __post_init__(self):
        if self.times_s is None:
            self.times_s = np.arange(round(self.waypoints[-1][0] * FPS)) / FPS

    def pose(self, time_s):
        times_s, *columns = np.array(self.waypoints, float).T
        sway = np.sin(time_s * np.array([2.1, 1.7, 1.1, 1.9, 2.6]) + np.arange(5)) * (0.04, 0.04, 0.06, 0.4, 0.1)
        return np.array([np.interp(time_s, times_s, column) for column in columns]) + sway

    def metres_to_frame(self, time_s):
        east, north, height, yaw, pitch = self.pose(time_s)
        body_to_ned = Rotation.from_euler("ZY", [yaw, pitch], degrees=True).as_matrix()
        to_ned = np.array([[0, 1, -north], [1, 0, -east], [0, 0, height]])
        lens = np.array([[(SIZE_PX[0] - 1) / 2, FOCAL_PX, 0], [(SIZE_PX[1] - 1) / 2, 0, FOCAL_PX], [1, 0, 0]])
        return lens @ body_to_ned.T @ to_ned

    def picture(self, time_s):
        to_frame = self.metres_to_frame(time_s) @ np.linalg.inv(self.ground.metres_to_px)
        rgb = cv2.warpPerspective(self.ground.rgb, to_frame, SIZE_PX, borderValue=(120, 125, 105))
        horizon_px = SIZE_PX[1] / 2 + FOCAL_PX * np.tan(np.radians(max(self.pose(time_s)[4], -80)))
        rgb[: max(round(horizon_px) + 2, 0)] = (200, 205, 215)
        return self.spoil(time_s, rgb)

    def view_m(self, time_s):
        corners = np.array([[(0, 0), (SIZE_PX[0], 0), SIZE_PX, (0, SIZE_PX[1])]], float)
        return shapely.Polygon(cv2.perspectiveTransform(corners, np.linalg.inv(self.metres_to_frame(time_s)))[0])

    def patches_in_view(self, at_least_s=0.6, after_s=0):
        views = shapely.STRtree([self.view_m(time_s) for time_s in self.times_s if time_s >= after_s])
        return [patch for patch in self.ground.patches if len(views.query(patch[1], "within")) >= at_least_s * FPS]

    def write(self, folder: Path, name="flight"):
        video = folder / f"{name}.mp4"
        write_video(video, ((time_s, self.picture(time_s)) for time_s in self.times_s))
        video.with_suffix(".SRT").write_text("\n".join(map(self.record, range(len(self.times_s)))))
        return video

    def record(self, index):
        time_s = self.times_s[index]
        east, north, height, yaw, pitch = self.pose(time_s)
        error_m = self.gps_error_m(time_s)
        lon, lat = (0, 0) if error_m is None else TO_LONLAT.transform(east + error_m[0], north + error_m[1])
        cue = f"00:{int(time_s // 60):02}:{time_s % 60:06.3f}".replace(".", ",")
        angles = f"[gb_yaw: {(yaw + self.yaw_error_deg + 180) % 360 - 180:.1f} gb_pitch: {pitch:.1f} gb_roll: 0.0]"
        angles += f" [drone_yaw: {yaw + self.yaw_error_deg:.1f}]" * self.compass
        return (
            f'{index + 1}\n{cue} --> {cue}\n<font size="28">FrameCnt: {index + 1}\n[focal_len: 24.00] '
            f"[latitude: {lat:.{self.decimals}f}] [longitude: {lon:.{self.decimals}f}] "
            f"[rel_alt: {height + self.canopy_m:.1f} abs_alt: 600.0] {angles * self.gimbal}</font>\n"
        )


def write_video(
    path, timed_pictures, pix_fmt="yuv420p", rotation_deg=0, created=None, codec="libx264", params="", **muxer_options
):
    with av.open(str(path), "w", container_options=muxer_options) as container:
        options = {"preset": "ultrafast", "crf": "20", "g": "10"} | ({f"{codec[3:]}-params": params} if params else {})
        stream = container.add_stream(codec, rate=FPS, options=options)
        stream.cctx.pix_fmt = pix_fmt
        if created:
            container.metadata["creation_time"] = created
        stream.cctx.time_base = Fraction(1, 1000)
        if rotation_deg:
            stream.set_display_rotation(rotation_deg)
        for index, (time_s, rgb) in enumerate(timed_pictures):
            if index == 0:
                stream.cctx.height, stream.cctx.width = rgb.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24")
            frame.pts, frame.time_base = round(time_s * 1000), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def add_text_track(source_path, path, samples):
    """A copy of a video with a subtitle track of these (seconds, bytes)."""
    with av.open(source_path) as source, av.open(path, "w", format="mp4") as target:
        video, text = target.add_stream_from_template(source.streams.video[0]), target.add_mux_stream("mov_text")
        text.time_base = time_base = Fraction(1, 1000)
        for time_s, data in samples:
            packet = av.Packet(data)
            packet.stream, packet.time_base = text, time_base
            packet.pts = packet.dts = round(1000 * time_s)
            packet.duration = round(1000 * (samples[1][0] - samples[0][0]))
            target.mux(packet)
        for packet in source.demux():
            if packet.size:
                packet.stream = video
                target.mux(packet)
    return path
