"""Faults of a card, injected into its code while that runs on torch's CPU device."""

import itertools
import os
import threading
from functools import partial

import numpy as np
import pytest
import torch
from colour_model import ColourBackend
from test_gpu import SAMPLE, act_as_decoded_on

import uavpipe
from uavpipe.analyses.yolo.torch_backend import TorchBackend
from uavpipe.apps.batch.worker_pool import local_pool
from uavpipe.cuda import health
from uavpipe.cuda.backend import CudaBackend
from uavpipe.cuda.frames import CudaFrame
from uavpipe.cuda.guard import GuardedBackend
from uavpipe.cuda.nvdec import try_nvdec
from uavpipe.device import Cuda, choose_device
from uavpipe.geometry.raster import HostRaster
from uavpipe.models.catalogue import BUNDLED
from uavpipe.models.weights import load_model
from uavpipe.sources.video.frame import Frame
from uavpipe.sources.video.reader import VideoFile
from uavpipe.tiling.atlas import lay_out
from uavpipe.tiling.tiles import covering_tiles
from uavpipe.tiling.whole_image import picture_grid

LOST = RuntimeError("CUDA error: an illegal memory access was encountered\nCUDA kernel errors might be reported later")
load = partial(load_model, BUNDLED["canopy"])


@pytest.fixture(autouse=True)
def sound_card(monkeypatch):
    monkeypatch.setattr(health, "_failures", [])


def boxes_by(backend):
    rgb = next(VideoFile(SAMPLE).frames()).rgb((640, 360))
    to_grid, region = picture_grid((640, 360), 0.7)
    atlases = list(lay_out(covering_tiles(region, 256), to_grid, 256))
    return np.concatenate([each.xyxy for each in backend.detect(HostRaster(rgb), atlases, 0.5, None)])


@pytest.fixture(scope="module")
def right_boxes():
    return boxes_by(TorchBackend(load(), "cpu"))


def not_finite(outputs, half, calls):
    return [each * np.nan for each in outputs] if half else outputs


def not_finite_later(outputs, half, calls):
    return not_finite(outputs, half and calls > 1, calls)


def wrong(outputs, half, calls):
    return [each * 0.8 for each in outputs]


def short_of_memory(outputs, half, calls):
    if len(outputs[0]) > 1:
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
    return outputs


def too_old(outputs, half, calls):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device")


@pytest.mark.parametrize(
    ("fault", "went_on"),
    [
        (not_finite, ["in 32 bits."]),
        (not_finite_later, ["in 32 bits."]),
        (wrong, ["in 32 bits.", "on the CPU."]),
        (short_of_memory, []),
        (too_old, ["on the CPU."]),
    ],
)
def test_a_faulty_card_still_gives_the_cpus_answer(monkeypatch, right_boxes, fault, went_on):
    def faulty(self, model, device, tile_px, half, real=CudaBackend.__init__):
        real(self, model, device, tile_px, half)
        network, calls = self._forward, itertools.count(1)
        self._forward = self._network = lambda batch: fault(network(batch), half, next(calls))

    monkeypatch.setattr(CudaBackend, "__init__", faulty)
    backend = GuardedBackend(load, "cpu", 256, True, lambda: TorchBackend(load(), "cpu"))
    assert len(right_boxes) > 2
    assert boxes_by(backend) == pytest.approx(right_boxes, abs=3)
    assert [note.partition("went on ")[2] for note in backend.notes] == went_on
    assert bool(choose_device("auto").notes) == (fault is too_old)


def test_a_card_that_cuts_other_tiles_is_left(monkeypatch, right_boxes):
    monkeypatch.setattr(CudaBackend, "painted", lambda *arguments, real=CudaBackend.painted: real(*arguments).flip(1))
    backend = GuardedBackend(load, "cpu", 256, True, lambda: TorchBackend(load(), "cpu"))
    assert np.array_equal(boxes_by(backend), right_boxes)
    assert "its tiles differ" in backend.notes[0]


def test_a_card_that_decodes_another_picture_is_left(line, monkeypatch):
    act_as_decoded_on("cpu", monkeypatch)
    assert (try_nvdec(video := VideoFile(line[1])), video.decoder.frame_type) == (None, CudaFrame)
    monkeypatch.setattr(CudaFrame, "_chroma", lambda self, real=CudaFrame._chroma: real(self).flip(0))
    assert "another picture" in try_nvdec(video := VideoFile(line[1]))
    assert video.decoder.frame_type is not CudaFrame


def test_a_run_whose_card_is_lost_midway_is_done_on_the_cpu(first_run, run_colours, line, monkeypatch):
    def lost(frame, halved, real=CudaFrame.raster):
        if frame.time_s > 2:
            raise LOST
        return Frame.raster(frame, halved)

    monkeypatch.setattr(CudaFrame, "raster", lost)
    monkeypatch.setattr(Cuda, "open_backend", lambda *arguments: ColourBackend())
    monkeypatch.setattr("uavpipe.job.choose_device", lambda name: Cuda() if name == "cuda" else choose_device(name))
    result = run_colours(line[1], device="cuda")
    assert (result.status, result.findings) == ("complete", first_run.findings)
    assert "illegal memory access was encountered), so the run was done on the CPU" in result.notes[0]


def test_outputs_that_are_not_finite_are_never_nothing_found(run_colours, line, monkeypatch):
    def infer(self, atlases):
        return ([np.full((6, 10), np.nan, np.float32)] for _ in atlases)

    monkeypatch.setattr(ColourBackend, "infer", infer)
    with pytest.raises(uavpipe.UavpipeError, match="not finite"):
        run_colours(line[1])


def test_a_worker_whose_card_has_failed_is_replaced():
    with local_pool(1, "cpu", threading.Event()) as pool:
        first, second = (pool.call(os.getpid, 60) for _ in range(2))
        pool.call(partial(health.note_failure, LOST), 60)
        assert first == second != pool.call(os.getpid, 60)


def test_a_feed_is_converted_on_the_card_only_if_a_trial_comes_out_right(monkeypatch):
    act_as_decoded_on("cpu", monkeypatch)
    assert Cuda().feed_decoder().frame_type is CudaFrame
    monkeypatch.setattr(CudaFrame, "_chroma", lambda self, real=CudaFrame._chroma: real(self).flip(0))
    device = Cuda()
    assert (device.feed_decoder().frame_type, len(device.notes)) == (Frame, 1)
