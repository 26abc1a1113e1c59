"""The parts of the scripts that rebuild the bundled models."""

from uavpipe.support.offline import isolate_libraries

isolate_libraries()  # before any script imports Ultralytics or OpenVINO
