"""The simulator's own fields, whose symptoms are grown leaf by leaf. They are stored, since each takes a second."""

from pathlib import Path

import numpy as np
import shapely
from tqdm import tqdm

from bundled.canopy.symptoms import CLASSES
from simulate.field import cane_field
from simulate.patches import Symptoms
from uavpipe.support.files import replacing
from uavpipe.training.sample import Sample

_SIDE_M, _RENDER_GSD_M = 19.2, 0.024
_VAST_SHARE = 0.15


def stored_fields(folder: Path, seeds: range, gsd_m: float) -> list[Sample]:
    """Read a field for each seed, after growing those that are not yet in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {seed: folder / f"{seed}.npz" for seed in seeds}
    for seed in tqdm([seed for seed, path in paths.items() if not path.exists()], "Fields", mininterval=30):
        field = cane_field((_SIDE_M, _SIDE_M), _RENDER_GSD_M, seed, symptoms=_symptoms(seed)).resampled(gsd_m)
        labels = np.array([(name, outline_px.wkt) for name, outline_px in field.outlines_px()], str).reshape(-1, 2)
        with replacing(paths[seed]) as draft, draft.open("wb") as file:
            np.savez(file, rgb=field.rgb, labels=labels)
    return list(map(_read, paths.values()))


def _read(path: Path) -> Sample:
    with np.load(path) as stored:
        names, outlines_wkt = stored["labels"].T
        class_ids = np.array([CLASSES.index(name) for name in names], int)
        return Sample(stored["rgb"], shapely.from_wkt(outlines_wkt), class_ids)


def _symptoms(seed: int) -> Symptoms:
    """Draw a field's symptoms. A deficiency can be wider than a tile, and seldom has a sharp edge."""
    rng = np.random.default_rng([seed, 1])
    if rng.random() < _VAST_SHARE:
        return Symptoms(patches_per_ha=60, wide_radii_m=(7, 14), wide_share=0.9, max_fade_m=1)
    return Symptoms(patches_per_ha=rng.uniform(100, 450), max_fade_m=float(rng.choice([0.22, 0.4])))
