"""Recordings as they lie on a camera's card."""

import shapely
from flying import write_video
from shapely.affinity import translate
from stored import features

NORTH = [(0, 0, -5, 16, 0, -90), (2, 0, 5, 16, 0, -90)]


def record(flight, path, created, times_s=None):
    """A video with its SRT, as if recorded at the UTC time `created`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    times_s = flight.times_s if times_s is None else times_s
    write_video(path, ((time_s - times_s[0], flight.picture(time_s)) for time_s in times_s), created=created)
    cues = [flight.record(round(10 * time_s)).split("\n", 2)[2] for time_s in times_s]
    stamps = [f"00:00:{time_s - times_s[0]:06.3f}".replace(".", ",") for time_s in times_s]
    numbered = enumerate(zip(stamps, cues, strict=True), 1)
    path.with_suffix(".SRT").write_text("\n".join(f"{n}\n{at} --> {at}\n{cue}" for n, (at, cue) in numbered))
    return path


def assert_each_plant_once(path, *flights):
    """Each flight's receiver is off as a whole, so a plant is near its finding by one of the two errors."""
    found, patches = features(path), flights[0].ground.patches
    index, errors_m = shapely.STRtree([outline for _, outline in patches]), [f.gps_error_m(0) for f in flights]
    plants = []
    for shape, values in found:
        near = index.query([translate(shape, -x, -y) for x, y in errors_m], "dwithin", distance=0.1)[1]
        alike = [row for row in near if patches[row][0] == values["class"]]
        plants.append(
            min(alike, key=lambda row: min(translate(patches[row][1], *e).hausdorff_distance(shape) for e in errors_m))
        )
    assert len(set(plants)) == len(found) == len({values["id"] for _, values in found})
    assert {patch for flight in flights for patch in flight.patches_in_view()} <= {patches[row] for row in plants}
    return found
