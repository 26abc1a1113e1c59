"""The least that any program must do: `VIDEO` decodes every frame, and `VIDEO COPY` also writes it at 1080p."""

import sys

import av
from av.video.reformatter import VideoReformatter


def decode(video: str) -> None:
    """Decode every frame, and do nothing with it."""
    with av.open(video) as source:
        source.streams.video[0].cctx.thread_type = "AUTO"
        for _ in source.decode(video=0):
            pass


def copy(video: str, target: str) -> None:
    """Decode a video and encode it at 1080p, with x264's stock veryfast and the source's frame types."""
    with av.open(video) as source, av.open(target, "w") as out:
        source.streams.video[0].cctx.thread_type, reformatter = "AUTO", VideoReformatter()
        stream = out.add_stream("libx264", source.streams.video[0].average_rate, {"preset": "veryfast", "crf": "23"})
        stream.cctx.width, stream.cctx.height, stream.cctx.thread_type = 1920, 1080, "AUTO"
        for frame in source.decode(video=0):
            out.mux(stream.encode(reformatter.reformat(frame, 1920, 1080, "yuv420p")))
        out.mux(stream.encode())


if __name__ == "__main__":
    copy(*sys.argv[1:]) if len(sys.argv) > 2 else decode(sys.argv[1])
