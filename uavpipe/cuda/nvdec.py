"""Decoding on the card."""

import av
import cv2
import torch
from av.codec.hwaccel import HWAccel

from uavpipe.cuda.frames import CudaFrame, can_hold
from uavpipe.sources.video.reader import Decoder, VideoFile

_MAX_COLOUR_GAP = 4
"""In grey levels, on average. The two ways to enlarge the colour planes differ by up to 2."""


def try_nvdec(video: VideoFile) -> str | None:
    """Have a file decoded and converted on the card, as far as its first frame then comes out as on the CPU.

    Give a note if the card gave another picture.
    """
    wanted, note = next(video.frames(), None), None
    for decoder in (Decoder("nvdec", _in_torchs_context, CudaFrame), Decoder(frame_type=CudaFrame)):
        video.decoder = decoder
        try:
            frame = next(video.frames(), None)
            if not (wanted and isinstance(frame, CudaFrame)):
                continue
            if decoder.name == "nvdec" and not (frame.is_on_card and can_hold(frame.picture)):
                continue
            rgb = torch.as_tensor(frame.raster(False).rgb).cpu().numpy()
        except (av.FFmpegError, RuntimeError, ValueError):  # no card or driver, or not this codec
            continue
        if rgb.shape[1::-1] == wanted.size_px and cv2.absdiff(rgb, wanted.rgb()).mean() <= _MAX_COLOUR_GAP:
            return note
        note = f"The GPU gave another picture of {video.path.name} than the CPU, so the CPU decoded it."
    video.decoder = Decoder()
    return note


def _in_torchs_context() -> HWAccel:
    """Call it on the thread that opens the file. FFmpeg refuses the primary context once torch has started it."""
    if not torch.cuda.is_available():
        raise RuntimeError("There is no CUDA card.")
    torch.cuda.synchronize()  # which makes that context the thread's current one
    return HWAccel("cuda", is_hw_owned=True, options={"primary_ctx": "0", "current_ctx": "1"})
