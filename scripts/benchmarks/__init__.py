"""The measurements behind docs/benchmarks.md."""

from uavpipe.support.offline import isolate_libraries

isolate_libraries()  # before any script imports Ultralytics or OpenVINO
