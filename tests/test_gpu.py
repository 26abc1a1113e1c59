"""The tensor code against the CPU path. Each test runs on torch's CPU device, and on a card where there is one."""

import json
from itertools import permutations
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import shapely
import torch
from colour_model import ColourBackend
from flying import write_video

import uavpipe
from uavpipe.analyses.yolo.decode import decode
from uavpipe.cuda.backend import CudaBackend
from uavpipe.cuda.frames import CudaFrame
from uavpipe.cuda.masks import decode_on_device
from uavpipe.cuda.nvdec import try_nvdec
from uavpipe.cuda.resampling import paint_atlases
from uavpipe.device import Cuda
from uavpipe.localise.thumbnails import measure_frame
from uavpipe.products.video.writer import has_nvenc
from uavpipe.quality.light import Light
from uavpipe.sources.video.colour import PROFILES
from uavpipe.sources.video.frame import Frame
from uavpipe.sources.video.reader import VideoFile
from uavpipe.sources.video.yuv import Nv12Maker, planes
from uavpipe.tiling.atlas import lay_out
from uavpipe.tiling.resampling import paint_atlas
from uavpipe.tiling.tiles import square_tile

SAMPLE = Path(__file__).parents[1] / "sample_videos/flight.mp4"
ON_CARD = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")]
TEN_BIT_HEVC = {"codec": "libx265", "pix_fmt": "yuv420p10le", "params": "log-level=none"}


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=ON_CARD)])
def device(request):
    return request.param


def act_as_decoded_on(device, monkeypatch):
    monkeypatch.setattr(CudaFrame, "is_on_card", True)
    monkeypatch.setattr(CudaFrame, "device", device)


def mean_gap(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("layout", ["nv12", "p010le", "yuv420p", "yuv420p10le", "yuv422p10le"])
@pytest.mark.parametrize(
    ("matrix", "full_range", "profile"), [("ITU601", False, None), ("ITU709", True, None), ("BT2020", False, "hlg")]
)
def test_colours_match(device, monkeypatch, layout, matrix, full_range, profile):
    rgb = cv2.resize(np.random.default_rng(0).integers(20, 235, (3, 4, 3), np.uint8), (320, 180))
    picture = av.VideoFrame.from_ndarray(rgb, format="rgb24").reformat(
        format=layout, dst_colorspace=matrix, dst_color_range="JPEG" if full_range else "MPEG"
    )
    frame = Frame(0, 0, picture, PROFILES.get(profile))
    expected = frame.profile.to_standard(rgb) if profile else rgb
    monkeypatch.setattr(CudaFrame, "device", device)
    on_device = CudaFrame(0, 0, picture, frame.profile).raster(False).rgb
    assert mean_gap(torch.as_tensor(on_device).cpu().numpy(), expected) < 2
    assert not frame.can_halve or mean_gap(frame.raster(True).rgb, cv2.resize(expected, (160, 90))) < 2.5


@pytest.mark.parametrize("rotation_deg", [0, 90])
def test_what_comes_back_from_a_frame_matches(device, line, tmp_path, monkeypatch, rotation_deg):
    write_video(tmp_path / "a.mp4", [(0, line[0].picture(0))], rotation_deg=rotation_deg)
    (frame,) = VideoFile(tmp_path / "a.mp4").frames()
    half_px = frame.size_px[0] // 2, frame.size_px[1] // 2
    act_as_decoded_on(device, monkeypatch)
    on_card = CudaFrame(0, 0, frame.picture)
    (thumbnail, sharpness), (expected_thumbnail, expected_sharpness) = measure_frame(on_card), measure_frame(frame)
    assert mean_gap(thumbnail.pixels, expected_thumbnail.pixels) < 1.5
    assert sharpness == pytest.approx(expected_sharpness)
    assert np.array_equal(on_card.luma(), frame.luma())
    assert max(map(mean_gap, *(planes(each.nv12(half_px, Nv12Maker())) for each in (on_card, frame)))) < 0.5
    assert mean_gap(on_card.raster(False).shrunk((10, 20, 410, 320), 2), frame.raster(True).rgb[10:160, 5:205]) < 1


@pytest.mark.parametrize("zoom", [0.2, 0.6, 1, 2.3])
@pytest.mark.parametrize("light", [None, Light(30, np.array([1.1, 1.3, 1.5]))], ids=["as it is", "standard"])
def test_atlases_match(device, line, zoom, light):
    rgb = line[0].picture(0)
    px_to_grid = np.array([[zoom, 0.1 * zoom, 3], [-0.1 * zoom, zoom, 9], [2e-5, 1e-4, 1]])
    region = shapely.Polygon(
        cv2.perspectiveTransform(np.array([[(0, 0), (959, 0), (959, 539), (0, 539)]], float), px_to_grid)[0]
    )
    tiles = [square_tile(x, y, 256, region, halvings) for x, y, halvings in [(-30, -20, 0), (40, 9, 1), (60, -50, 1)]]
    atlases = list(lay_out(tiles, px_to_grid, 256))
    for painted, atlas in zip(
        paint_atlases(torch.as_tensor(rgb, device=device).permute(2, 0, 1), atlases, light), atlases, strict=True
    ):
        assert mean_gap(painted.cpu().numpy(), paint_atlas(rgb, atlas, light)) < 1


@pytest.mark.parametrize("with_masks", [True, False])
@pytest.mark.parametrize("min_score", [0.1, 0.95])
def test_suppression_and_masks_match(device, line, with_masks, min_score):
    anchors, prototypes = ColourBackend()._segment(line[0].picture(0)[:512, :512])
    anchors[4:6] -= np.arange(anchors.shape[1]) / 1000
    weaker = anchors * np.where(np.isin(np.arange(len(anchors)), (4, 5)), 0.5, 1)[:, None].astype(np.float32)
    outputs = [np.hstack([weaker, anchors]), prototypes] if with_masks else [np.hstack([weaker, anchors])[:6]]
    found = decode_on_device([torch.from_numpy(each).to(device) for each in outputs], 2, 512, min_score)
    expected = decode(outputs, 2, 512, min_score)
    assert len(found) == anchors.shape[1] * (min_score < 0.9)
    assert np.array_equal(found["scores"], expected["scores"])
    assert all((a ^ b).area <= 0.02 * b.area for a, b in zip(found["outline"], expected["outline"], strict=True))


@pytest.mark.parametrize("options", [{}, TEN_BIT_HEVC], ids=["h264", "10-bit hevc"])
def test_findings_match_the_cpus(device, tmp_path, monkeypatch, options):
    video = tmp_path / "flight.mp4"
    write_video(
        video, ((f.time_s, f.rgb((960, 540))) for f in VideoFile(SAMPLE).frames() if f.index % 3 == 0), **options
    )
    video.with_suffix(".SRT").write_bytes(SAMPLE.with_suffix(".SRT").read_bytes())
    config = uavpipe.Settings(looks={"key_frames": True})
    expected = uavpipe.run(video, tmp_path / "cpu", device="cpu", config=config, video=False)
    if device == "cpu":
        act_as_decoded_on(device, monkeypatch)
        monkeypatch.setattr("uavpipe.job.choose_device", lambda name: Cuda())
        monkeypatch.setattr("uavpipe.cuda.backend.CudaBackend.__init__", on_the_cpu)
    result = uavpipe.run(video, tmp_path / "gpu", device="cuda", config=config)

    for these, those in permutations([expected.findings, result.findings]):
        # One near the threshold may come or go, and so may a sliver at the edge of the view.
        sure = [finding for finding in these if finding.confidence > 0.6 and finding.area_m2 > 2]
        assert len(sure) > 5
        for wanted in sure:
            found = max(those, key=lambda finding: (finding.geometry & wanted.geometry).area)
            assert found.class_name == wanted.class_name
            assert (found.geometry & wanted.geometry).area > 0.85 * (found.geometry | wanted.geometry).area
    record = json.loads((result.folder / "run.json").read_text())
    assert record["models"][0]["backend"].startswith(f"torch on {device}")
    assert record["codecs"] == {
        "decoder": "nvdec" if torch.cuda.is_available() else "software",
        "encoder": "h264_nvenc" if has_nvenc((960, 540)) else "libx264",
    }
    assert (result.status, sum(1 for _ in VideoFile(result.folder / "annotated.mp4").frames())) == (
        "complete",
        result.frames,
    )


def on_the_cpu(self, model, device, tile_px, half, real=CudaBackend.__init__):
    real(self, model, "cpu", tile_px, half)


def test_a_video_that_the_card_cannot_decode_stays_with_the_software_decoder(line, tmp_path):
    write_video(tmp_path / "a.mp4", [(0, line[0].picture(0))], pix_fmt="yuv444p10le")
    try_nvdec(video := VideoFile(tmp_path / "a.mp4"))
    assert video.decoder.name == "software"
    assert [frame.is_on_card for frame in video.frames()] == [False]
