"""Rebuilds sample_videos/flight.mp4 and its SRT with the simulator."""

from pathlib import Path

import shapely

from simulate.field import cane_field
from simulate.flight import Flight, write_flight
from simulate.young import young_stand

SEED = 1_000_003
"""Of no field that the canopy model was trained on."""
FLIGHT = Flight(seconds=4, height_m=20, unsteadiness=0.3)
X264 = {"preset": "faster", "g": "120", "b": "9M", "maxrate": "9M", "bufsize": "9M"}


def main() -> None:
    """Render the sample flight."""
    size_m = FLIGHT.field_size_m
    thin_m = shapely.Point(0.62 * size_m[0], 0.45 * size_m[1]).buffer(4)
    stand = young_stand(size_m, SEED, radius_m=150, spacing_m=1.4, gaps_per_m=0.03, leaf_share=1, thin_m=[thin_m])
    field = cane_field(size_m, 0.01, SEED, leaves=stand.leaves)
    write_flight(field, FLIGHT, Path(__file__).resolve().parents[1] / "sample_videos" / "flight.mp4", X264)


if __name__ == "__main__":
    main()
