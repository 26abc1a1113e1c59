"""The poses of the latest keyframes, fitted anew as more come."""

from dataclasses import replace

import numpy as np

from uavpipe.localise.initialisation import aligned_to_gps, pose_from_edge, pose_from_log
from uavpipe.localise.keyframes import Keyframe
from uavpipe.localise.pose_graph import PoseFit, fit_poses
from uavpipe.localise.priors import Assumptions
from uavpipe.localise.readings import Reading, segments_of
from uavpipe.localise.tilt import add_motion_tilt

_WINDOW_KEYFRAMES = 24
"""Three views of travel: enough for the GPS to tell the scale and the heading."""
_FIRST_STEPS = 30
"""The first fit may start far off, as with a tilt that is not logged. Later ones start from the fit before."""


class SlidingWindow:
    """Lists have one entry a keyframe of the window."""

    def __init__(self, assumed: Assumptions, steps: int) -> None:
        self.keyframes: list[Keyframe] = []
        self.readings: list[Reading] = []
        self.poses: list[np.ndarray] = []
        self._assumed, self._steps, self._is_fitted = assumed, steps, False

    @property
    def first(self) -> int:
        """Give the index of its oldest keyframe."""
        return self.keyframes[0].index

    @property
    def is_overfull(self) -> bool:
        """Tell whether it has keyframes to drop."""
        return len(self.keyframes) > _WINDOW_KEYFRAMES

    def add(self, keyframe: Keyframe, reading: Reading) -> None:
        """Add the next keyframe, with a pose from its edge or else from the log."""
        before = self.poses[-1] if self.poses else None
        if keyframe.edge and before is not None:
            self.poses.append(pose_from_edge(keyframe.edge, before, self.readings[-1], reading))
        else:
            self.poses.append(pose_from_log(reading, before, self._assumed.height_m))
        self.keyframes.append(keyframe)
        self.readings.append(reading)

    def get_reading_with_tilt(self, row: int) -> Reading:
        """Return the reading at index `row`, with the tilt that the nearest edges of its segment show."""
        segment = next(segment for segment in segments_of(self.readings) if row in segment)
        edges = (self.keyframes[other].edge for other in sorted(segment, key=lambda other: abs(other - row)))
        return add_motion_tilt(self.readings[row], filter(None, edges))

    def refit(self, keep_from: int, *, carry: bool = True, carry_heading: bool = False, samples: int = 0) -> PoseFit:
        """Drop the oldest keyframes, but none from the index `keep_from` on, and fit the rest.

        With `carry`, the oldest one's height and tilt stand in for all that the dropped ones taught; and with
        `carry_heading`, so does its heading.
        """
        start = max(min(len(self.keyframes) - _WINDOW_KEYFRAMES, keep_from - self.first), 0)
        del self.keyframes[:start], self.readings[:start], self.poses[:start]
        edges = [keyframe.edge.counted_from(self.first) for keyframe in self.keyframes[1:] if keyframe.edge]
        is_carried = carry and self._is_fitted and self.keyframes[0].edge
        assumed = replace(
            self._assumed, carried_pose=self.poses[0] if is_carried else None, carries_heading=carry_heading
        )
        guess = aligned_to_gps(np.array(self.poses), self.readings)
        steps = self._steps if self._is_fitted else _FIRST_STEPS
        fit = fit_poses(self.readings, edges, guess, assumed, steps=steps, samples=samples)
        self.poses, self._is_fitted = list(fit.poses), True
        return fit
