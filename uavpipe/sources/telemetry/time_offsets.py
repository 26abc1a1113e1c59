"""Where in a log a video may start, going by flags, clocks and lengths. The picture's motion then judges them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from itertools import groupby

from uavpipe.sources.telemetry.record import LogFile

_SAME_LENGTH_S = 2.5
"""A recording flag rises and falls up to a second or so from the video's first and last frames."""
_CLOCK_AGREES_S = 5
"""A camera's clock is set from the GPS or a phone, and drifts by seconds."""
_ZONE_STEP_S, _MAX_ZONE_S = 900, 14 * 3600
"""The world's time zones."""
_MAX_CLOCK_GAP_S = _MAX_ZONE_S + 3600
"""No time zone, and no drift of a clock, puts a video further from its log."""
_FLAG_SIGMA_S, _CLOCK_SIGMA_S, EXACT_SIGMA_S = 0.7, 1.5, 0.1
"""A flag lags the shutter, clocks count whole seconds, and even a fix in a subtitle is up to 0.1 s old."""
SURE, LIKELY, DOUBTFUL = range(3)


class Basis(Enum):
    """What an offset rests on, in the words of the run's notes."""

    OWN_TIMES = "its own times"
    FLAG = "its recording flag"
    CLOCKS = "the clocks"
    LENGTHS = "their equal lengths"
    PLAIN_SECONDS = "its plain seconds, which were taken as the video's"
    MOTION = "the motion"
    USER = "--telemetry-offset"


@dataclass(frozen=True)
class TimeOffset:
    """A hypothesis of where in a log a video starts."""

    offset_s: float
    """The log's time at the video's first frame."""
    sigma_s: float
    rank: int
    """A doubtful one needs the picture to confirm it. The others stand unless it contradicts them."""
    basis: Basis
    is_refined: bool = False
    """The motion has at least halved its error."""

    @property
    def reason(self) -> str:
        """Say what it rests on."""
        is_both = self.is_refined and self.basis != Basis.MOTION
        return f"{self.basis.value} and {Basis.MOTION.value}" if is_both else self.basis.value


def offset_hypotheses(log: LogFile, duration_s: float, video_clock: datetime | None) -> list[TimeOffset]:
    """List where in a log a video may start, the best guess first."""
    first_s, last_s = (pick(record.time_s for record in log.records) for pick in (min, max))
    if log.in_video_time:
        rank = SURE if last_s < duration_s + _SAME_LENGTH_S else DOUBTFUL  # a longer log: was the video trimmed?
        return [TimeOffset(0, EXACT_SIGMA_S, rank, Basis.OWN_TIMES)]
    clocks_s = list(_by_clock(log, video_clock))
    hypotheses = []
    for start_s, end_s in recordings(log):
        short_s = duration_s - (end_s - start_s)
        if short_s > _SAME_LENGTH_S and start_s == first_s:  # the log began while the camera was running
            start_s = end_s - duration_s
        on_time = any(abs(start_s - offset_s) < _CLOCK_AGREES_S for offset_s, _ in clocks_s)
        if on_time or abs(short_s) < _SAME_LENGTH_S:
            hypotheses.append(TimeOffset(start_s, _FLAG_SIGMA_S, SURE if on_time else LIKELY, Basis.FLAG))
        elif short_s > 0 and (end_s == last_s or start_s < first_s):
            hypotheses.append(TimeOffset(start_s, _FLAG_SIGMA_S, DOUBTFUL, Basis.FLAG))
    for offset_s, same_zone in clocks_s:
        if first_s - duration_s / 2 < offset_s < last_s - duration_s / 2:
            rank = LIKELY if same_zone and not hypotheses else DOUBTFUL
            hypotheses.append(TimeOffset(offset_s, _CLOCK_SIGMA_S, rank, Basis.CLOCKS))
    if not hypotheses and abs(last_s - first_s - duration_s) < _SAME_LENGTH_S:
        slack_s = max(abs(last_s - first_s - duration_s), EXACT_SIGMA_S)
        hypotheses.append(TimeOffset(first_s, slack_s, DOUBTFUL if clocks_s else LIKELY, Basis.LENGTHS))
    if not hypotheses and log.kind == "CSV" and not log.zero_clocks and first_s <= 0:
        hypotheses.append(TimeOffset(0, EXACT_SIGMA_S, DOUBTFUL, Basis.PLAIN_SECONDS))
    return sorted(hypotheses, key=lambda hypothesis: hypothesis.rank)


def is_of_another_day(log: LogFile, video_clock: datetime | None) -> bool:
    """Tell whether both have a clock, and the video starts further from all of the log than a time zone explains."""
    first_s, last_s = (pick(record.time_s for record in log.records) for pick in (min, max))
    offsets_s = [offset_s for offset_s, same_zone in _by_clock(log, video_clock) if same_zone]
    return bool(offsets_s) and all(max(first_s - each_s, each_s - last_s) > _MAX_CLOCK_GAP_S for each_s in offsets_s)


def only_best(hypotheses: list[TimeOffset]) -> TimeOffset | None:
    """Give the best hypothesis, unless another is as good."""
    return hypotheses[0] if hypotheses and all(other.rank > hypotheses[0].rank for other in hypotheses[1:]) else None


def recordings(log: LogFile) -> list[tuple[float, float]]:
    """List the start and end of each run of the recording flag."""
    runs = groupby(sorted(log.records, key=lambda record: record.time_s), lambda record: bool(record.is_video))
    return [(run[0].time_s, run[-1].time_s) for run in (list(run) for is_video, run in runs if is_video)]


def _by_clock(log: LogFile, video_clock: datetime | None) -> Iterator[tuple[float, bool]]:
    """Offsets, and whether each is with no shift of time zone. Cameras often stamp local time as UTC."""
    for zero in log.zero_clocks if video_clock else ():
        assert video_clock
        offset_s = (video_clock.replace(tzinfo=None) - zero.replace(tzinfo=None)).total_seconds()
        for zone_s in range(-_MAX_ZONE_S, _MAX_ZONE_S + 1, _ZONE_STEP_S):
            if zone_s % 1800 == 0 or abs(zone_s) in (20_700, 31_500, 45_900):  # zones that differ by a quarter hour
                yield offset_s + zone_s, zone_s == 0
