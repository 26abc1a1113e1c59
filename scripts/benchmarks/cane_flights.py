"""Flights over simulated cane, and `canopy`'s score on them."""

from collections.abc import Callable, Iterable
from pathlib import Path

import uavpipe
from benchmarks.bars import Bench
from simulate.field import Field
from simulate.flight import Flight, write_flight, write_truth


def rendered(folder: Path, make_field: Callable[[], Field], flight: Flight, x264_options: dict[str, str]) -> Path:
    """Render a flight with its truth, unless it is there from before, and give its video."""
    if not (folder / "truth.geojson").exists():
        folder.mkdir(parents=True, exist_ok=True)
        field = make_field()
        write_flight(field, flight, folder / "flight.mp4", x264_options)
        write_truth(field, flight, folder / "truth.geojson")
    return folder / "flight.mp4"


def canopy_f1(bench: Bench, videos: Iterable[Path], config: uavpipe.Settings) -> tuple[float, float]:
    """Run `canopy` on flights, and give its F1 over them all and the square metres that it saw."""
    hits, claimed_and_wanted, seen_m2 = 0, 0, 0.0
    for video in videos:
        result = uavpipe.run(video, video.with_name("out"), models="canopy", config=config, video=False, overwrite=True)
        scored = bench.score(result.folder, video)
        hits += round(scored["recall"] * scored["truth"])
        claimed_and_wanted += scored["found"] + scored["truth"]
        seen_m2 += result.looked_at_m2["canopy"] or 0
    return 2 * hits / claimed_and_wanted, seen_m2
