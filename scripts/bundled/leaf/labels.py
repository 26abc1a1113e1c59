"""Labels the blades and lesions of the training photos, with DINOv2 as the source of the leaf scores."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA
from tqdm import tqdm

from bundled.leaf.teacher import compute_patch_features, load_teacher
from uavpipe.sources.pictures import read_rgb
from uavpipe.support.machine import usable_cores
from uavpipe.training.leaves.labels import label_photo

_RING_SPOT_PHOTOS = ("rust_0013",)
"""Filed under rust, but model-labelled as ring spots by their look."""
_CLASS_BY_DIRECTORY = {"midrib_lesions": "red_rot"}
_BATCH_SIZE = 16
_PATCH_COUNT = 400
"""Approximate number of patches into which the teacher divides a photo."""


def load_labelled_photos(paths: Sequence[Path], work_directory: Path, device: str = "cpu") -> list[np.ndarray]:
    """Return each photo as (y, x, 5) bytes: RGB, blade mask and lesion mask. Masks are cached in `work_directory`."""
    (work_directory / "labels").mkdir(parents=True, exist_ok=True)
    mask_paths = [work_directory / "labels" / f"{path.parent.name}-{path.stem}.png" for path in paths]
    with ThreadPoolExecutor(usable_cores()) as threads:
        photos = list(threads.map(read_rgb, paths))
        if not all(path.exists() for path in mask_paths):
            leaf_scores = _compute_leaf_scores(photos, device)
            with ProcessPoolExecutor(usable_cores()) as processes:
                written = processes.map(_write_masks, paths, leaf_scores, mask_paths, chunksize=8)
                list(tqdm(written, "Labels", len(paths), mininterval=5))
        return list(threads.map(_append_masks, photos, mask_paths))


def get_class_name(path: Path) -> str:
    """Return the class of the photo at `path`."""
    return (
        "ring_spot" if path.stem in _RING_SPOT_PHOTOS else _CLASS_BY_DIRECTORY.get(path.parent.name, path.parent.name)
    )


def _write_masks(photo_path: Path, leaf_scores: np.ndarray, mask_path: Path) -> None:
    masks = label_photo(read_rgb(photo_path), leaf_scores, get_class_name(photo_path))
    cv2.imwrite(str(mask_path), masks[..., [0, 1, 0]])


def _append_masks(rgb: np.ndarray, mask_path: Path) -> np.ndarray:
    return cv2.merge([*cv2.split(rgb), *cv2.split(np.asarray(cv2.imread(str(mask_path))))[:2]])


def _compute_leaf_scores(photos: Sequence[np.ndarray], device: str) -> list[np.ndarray]:
    """Project the teacher's features on their first principal component, signed so that photo centres are positive."""
    teacher, rng, features = load_teacher(device), np.random.default_rng(0), [np.empty(0)] * len(photos)
    for shape in tqdm({rgb.shape[:2] for rgb in photos}, "Teacher", mininterval=5):
        grid_shape = [round(side * np.sqrt(_PATCH_COUNT / np.prod(shape))) for side in shape]
        for indices in batched((i for i, rgb in enumerate(photos) if rgb.shape[:2] == shape), _BATCH_SIZE):
            images = torch.from_numpy(np.stack([photos[index] for index in indices]))
            for index, grid in zip(indices, compute_patch_features(teacher, images, grid_shape).cpu(), strict=True):
                features[index] = grid.numpy()
    samples = np.concatenate([rng.choice(grid.reshape(-1, grid.shape[-1]), 30) for grid in features])
    basis = PCA(1, random_state=0).fit(samples)
    axis = basis.components_[0] / np.sqrt(basis.explained_variance_[0])
    maps = [gaussian_filter(grid @ axis - basis.mean_ @ axis, 0.5) for grid in features]
    sign = np.sign(np.mean([scores[len(scores) // 2, scores.shape[1] // 2] for scores in maps]))
    return [sign * scores for scores in maps]
