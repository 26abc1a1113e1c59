"""The parts of a video that could not be read."""

_MIN_GAP_S, _MIN_GAP_FRAMES = 1.0, 10
"""A variable frame rate leaves shorter gaps."""
_JOIN_S = 0.5
"""A few sound frames between two damaged parts are not worth telling."""
_MAX_RANGES = 10


class DamageLog:
    def __init__(self, frame_s: float) -> None:
        self._max_step_s = max(_MIN_GAP_S, _MIN_GAP_FRAMES * frame_s)
        self._ranges_s: list[tuple[float, float]] = []
        self._last_s, self.is_damaged = 0.0, False

    def damaged(self) -> None:
        """Note that a packet or a frame could not be read."""
        self.is_damaged = True

    def whole(self, time_s: float) -> None:
        """Note a sound frame.

        A demuxer skips some damage without a word, which shows only as a gap.
        """
        if self.is_damaged or time_s - self._last_s > self._max_step_s:
            goes_on = self._ranges_s and self._last_s - self._ranges_s[-1][1] < _JOIN_S
            self._ranges_s.append((self._ranges_s.pop()[0] if goes_on else self._last_s, time_s))
        self._last_s, self.is_damaged = time_s, False

    def notes(self) -> list[str]:
        """Say which parts of the video were damaged."""
        times = [f"{start_s:.1f}-{end_s:.1f} s" for start_s, end_s in self._ranges_s[:_MAX_RANGES]]
        if len(self._ranges_s) > _MAX_RANGES:
            times.append(f"{len(self._ranges_s) - _MAX_RANGES} more times up to {self._ranges_s[-1][1]:.1f} s")
        notes = [f"Damaged or missing frames were skipped at {', '.join(times)}."] if times else []
        if self.is_damaged:
            notes.append(f"The video ends in damaged frames, after {self._last_s:.1f} s.")
        return notes
