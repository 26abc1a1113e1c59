"""Measure the bundled models through `uavpipe run`, and check their bars. Needs the developers' data folder."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import uavpipe
from benchmarks.bars import Bar, Bench, check_bars
from benchmarks.cane_flights import canopy_f1, rendered
from bundled.leaf.backgrounds import other_leaves
from bundled.leaf.unseen import in_unseen_settings
from simulate.field import Field, cane_field
from simulate.flight import Flight
from uavpipe.api import load_one_model
from uavpipe.sources.pictures import read_rgb
from uavpipe.training.metrics import score
from uavpipe.training.prepare import in_standard_light
from uavpipe.training.sample import Sample

UNSEEN_SEED = 2_000_000
FLIGHTS = {
    "10 m": "--height 10 --speed 4",
    "16 m": "",
    "25 m, out and back": "--height 25 --route survey --seconds 6",
    "40 m": "--height 40",
    "16 m, tilted 30 degrees": "--pitch -60",
}
FIELD_GSD_M, FIELD_M = 0.0125, (50, 75)
LIGHTS: dict[str, tuple[float | Sequence[float], float]] = {
    "daylight": (1, 0),
    "evening sun": ((1.17, 1, 0.76), 0),
    "shade": ((0.9, 1, 1.15), 0),
    **{f"brightness x{gain}": (gain, 0) for gain in (0.45, 0.25, 0.15, 1.6, 2.2)},
    **{
        f"haze that leaves {contrast} of the contrast": (contrast, 190 * (1 - contrast))
        for contrast in (0.55, 0.3, 0.15)
    },
}
"""Gains of red, green and blue, and an offset."""
SCALES_M = (0.03, 0.04, 0.05, 0.06, 0.08, 0.1)


def run(source: Path, folder: Path, *models: str) -> uavpipe.RunResult:
    """Run models on a source, with no video."""
    return uavpipe.run(source, folder, models=models, video=False, overwrite=True)


def leaf_shares(photos: Path, folder: Path) -> tuple[float, float]:
    """Run `leaf` on folders of photos. Give the percent of diseased ones named right, and of healthy ones flagged."""
    findings = sorted(run(photos, folder, "leaf").findings, key=lambda finding: finding.confidence)
    verdicts = {finding.source: finding.class_name for finding in findings}
    pairs = [(p.parent.name, verdicts.get(p.relative_to(photos).as_posix(), "healthy")) for p in photos.glob("*/*.*")]
    named = [label == verdict for label, verdict in pairs if label != "healthy"]
    flagged = [label != verdict for label, verdict in pairs if label == "healthy"]
    return 100 * float(np.mean(named)), 100 * float(np.mean(flagged))


def leaf_bars(bench: Bench) -> Iterator[Bar]:
    """Measure `leaf` on its test photos, on their leaves in unseen settings, and on views with no cane leaf."""
    data, unseen, plants = bench.shared / "data", bench.scratch / "leaf-unseen", bench.scratch / "other-plants"
    named, flagged = leaf_shares(data / "cane-leaves/test", bench.scratch / "leaf-test")
    yield "leaf: diseased test photos named right, %", named, "at least", 88
    yield "leaf: healthy test photos with a finding, %", flagged, "at most", 8

    photos = sorted(data.glob("cane-leaves/test/*/*.jpg"))
    for photo, rgb in zip(photos, in_unseen_settings(photos, data, bench.scratch / "leaf-labels"), strict=True):
        (unseen / photo.parent.name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rgb).save(unseen / photo.parent.name / f"{photo.stem}.png", compress_level=1)
    named_unseen, flagged_unseen = leaf_shares(unseen, bench.scratch / "leaf-unseen-out")
    yield "leaf: in unseen settings, fewer named right, points", named - named_unseen, "at most", 5
    yield "leaf: in unseen settings, more healthy ones flagged, points", flagged_unseen - flagged, "at most", 5

    plants.mkdir(exist_ok=True)
    held_back = [shutil.copyfile(photo, plants / photo.name) for photo in other_leaves(data, held_back=True)]
    sources = {finding.source for finding in run(plants, bench.scratch / "other-plants-out", "leaf").findings}
    yield (
        f"leaf: of {len(held_back)} other plants, with a finding, %",
        100 * len(sources) / len(held_back),
        "at most",
        5,
    )

    folder, rng, strip = bench.scratch / "leafless", np.random.default_rng(0), read_rgb(bench.potato_strip)
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(60):
        side_px = int(np.exp(rng.uniform(np.log(150), np.log(3000))))
        top, left = rng.integers(np.array(strip.shape[:2]) - side_px)
        Image.fromarray(strip[top : top + side_px, left : left + side_px]).save(folder / f"soil{number}.jpg")
    for number in range(20):
        Image.fromarray(cane_field((8, 6), 0.015, UNSEEN_SEED + number).rgb).save(folder / f"cane{number}.jpg")
    found = run(folder, bench.scratch / "leafless-out", "leaf").findings
    yield "leaf: findings in 80 unseen views of soil and of cane from above", len(found), "at most", 0


def scale_bars(bench: Bench) -> Iterator[Bar]:
    """Measure `canopy` on simulated fields at several scales."""
    _, model = load_one_model(Path("canopy"), None, "auto")
    fields = [cane_field((20, 20), 0.02, UNSEEN_SEED + number) for number in range(40)]
    for gsd_m in SCALES_M:
        samples = []
        for field in (each.resampled(gsd_m) for each in fields):
            names, outlines_px = zip(*field.outlines_px(), strict=True) if field.outlines_px() else ((), ())
            class_ids = np.array([model.card.classes.index(name) for name in names], int)
            samples.append(in_standard_light(Sample(field.rgb, np.array(outlines_px, object), class_ids)))
        means = score(model, samples, masks=True)["mask"].table(model.card.min_confidence)["all"]
        label = f"canopy: mask mAP50 at {100 * gsd_m:g} cm a pixel (mAP50-95 {means['map50_95']})"
        yield label, means["map50"], "at least" if gsd_m == model.card.train_gsd_m else "", 0.8


def flight_bars(bench: Bench) -> Iterator[Bar]:
    """Measure `canopy` on simulated flights."""
    totals = np.zeros(3)
    for number, (name, options) in enumerate(FLIGHTS.items()):
        ground = bench.scratch / f"cane{number}" / "field.jpg"
        if not ground.with_suffix(".json").exists():
            cane_field(FIELD_M, FIELD_GSD_M, UNSEEN_SEED + 100 + number).save(ground)
        video = bench.fly(ground.parent.name, ground, f"--gsd {FIELD_GSD_M} --fps 10 --seconds 10 {options}")
        scored = bench.score(run(video, video.with_name("out")).folder, video)
        totals += round(scored["recall"] * scored["truth"]), scored["found"], scored["truth"]
        yield f"canopy: F1 at {name} ({scored['truth']} patches, area x{scored['area_ratio']})", scored["f1"], "", 0
    yield "canopy: F1 over all flights", 2 * totals[0] / totals[1:].sum(), "at least", 0.9

    result = run(bench.fly("line", bench.potato_strip), bench.scratch / "line/canopy-out")
    flagged = sum(finding.area_m2 or 0 for finding in result.findings) / (result.looked_at_m2["canopy"] or np.nan)
    yield "canopy: area flagged on the reference flight's real ground, %", 100 * flagged, "at most", 0.5


def light_bars(bench: Bench) -> Iterator[Bar]:
    """Measure `canopy` in failing light.

    As the light fails, the ground must stop counting as seen before the model stops finding what is on it.
    """
    flight = Flight(seconds=10, speed_m_s=8, height_m=30, size_px=(1280, 720), fps=5)

    def relit(seed: int, gains: float | Sequence[float], offset: float) -> Field:
        field = cane_field(flight.field_size_m, 0.03, seed)
        return replace(field, rgb=np.clip(field.rgb * np.array(gains) + offset, 0, 255).astype(np.uint8))

    x264 = {"preset": "superfast", "crf": "18"}
    for light, (gains, offset) in LIGHTS.items():
        fields = [partial(relit, UNSEEN_SEED + 200 + number, gains, offset) for number in range(2)]
        videos = [rendered(bench.scratch / f"light-{light}-{n}", make, flight, x264) for n, make in enumerate(fields)]
        f1, seen_m2 = canopy_f1(bench, videos, uavpipe.Settings())
        yield f"canopy: F1 in {light} ({seen_m2:,.0f} m2 seen)", f1, "", 0


if __name__ == "__main__":
    check_bars(__doc__, {"leaf": leaf_bars, "scales": scale_bars, "flights": flight_bars, "light": light_bars})
