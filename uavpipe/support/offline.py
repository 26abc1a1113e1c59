"""Keeps the model libraries off the network. Call `isolate_libraries` before importing either."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """Give the folder for compiled models."""
    return Path(os.environ.get("UAVPIPE_CACHE_DIR") or user_cache_path("uavpipe"))


def isolate_libraries() -> None:
    """Turn off the analytics, downloads, installs and unsafe unpickling that ultralytics and openvino default to."""
    os.environ.update(
        OPENVINO_TELEMETRY_OPTOUT="1",
        ULTRALYTICS_SAFE_LOAD="1",
        YOLO_AUTOINSTALL="0",
        YOLO_CONFIG_DIR=str(cache_dir()),
        YOLO_OFFLINE="1",
        YOLO_VERBOSE="0",
    )
