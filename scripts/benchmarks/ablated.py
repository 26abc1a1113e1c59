"""The uavpipe command with one part taken out: `PART ARGUMENTS...`."""

import sys
from unittest.mock import patch

import numpy as np

from uavpipe.apps.cli import main
from uavpipe.geometry.camera import HEIGHT
from uavpipe.localise.views import GroundView
from uavpipe.tiling.candidates import CandidateFrame
from uavpipe.tiling.ground_grid import GroundGridPlanner

_NATIVE_WIDTH_M = 3840 * 0.006
"""A 4K frame, if each of its pixels is taken for one of the potato model's."""


def main_without(part: str, arguments: list[str]) -> None:
    """Run the command without `fusion`, or without `scale` matching."""
    if part == "fusion":  # each detection stands alone
        patch("uavpipe.fusion.evidence.group_detections", lambda each: np.arange(len(each.detections))[:, None]).start()
        patch("uavpipe.fusion.evidence._without_parts", lambda tracks, projected: tracks).start()
    else:  # tiles are cut at the frame's own scale, as a slicer does
        real = GroundGridPlanner._candidate

        def candidate(self: GroundGridPlanner, view: GroundView) -> CandidateFrame:
            card, factor = self._card, view.pose[HEIGHT] / view.reading.focal_per_width / _NATIVE_WIDTH_M
            self._card = card.model_copy(update={"train_gsd_m": factor * card.train_gsd_m})
            found, self._card = real(self, view), card
            return found

        patch.object(GroundGridPlanner, "_candidate", candidate).start()
    main(arguments)


if __name__ == "__main__":
    main_without(sys.argv[1], sys.argv[2:])
