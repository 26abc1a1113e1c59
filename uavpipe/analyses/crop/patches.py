"""The greenness layer, and the patches where the crop is clearly paler or thinner than the best of its own ground."""

import cmath
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
import shapely

from uavpipe.analyses.crop.grounds import LikeGround, is_enclosed, like_grounds, ring_around, ring_cells
from uavpipe.analyses.crop.morphology import blurred, morphed, regions, running_median, smoothed
from uavpipe.analyses.crop.pixels import CropCells
from uavpipe.analyses.crop.reference import EDGE_SHARE, Reference, find_reference
from uavpipe.analyses.crop.unmeasured import ReasonMap
from uavpipe.geometry.homography import warp
from uavpipe.geometry.masks import mask_to_polygon
from uavpipe.quality.balance import MIN_GREEN_HUE_DEG
from uavpipe.quality.light import SOIL_SHARE_IN_FOLIAGE
from uavpipe.store.coverage import Reason

logger = logging.getLogger(__name__)

PALE, THIN = "pale", "thin"
_SIGMA_M = 1.2
"""It evens out single plants and rows."""
_NEAR_M = 120
"""The crop is compared within this width, where the light is much the same, and with the best of its whole ground."""
_MIN_COVER = 0.02
"""With less there is no crop to take a colour from."""
_MIN_SHADE_WEIGHT = 0.06
"""A closed canopy has this much colour in any shade. It is compared with the rest of that shade."""
_MIN_PALER_DEG, _SIGMAS = 7.0, 3.5
"""Of hue. An even crop drifts by a few degrees, and an uneven one must stand out from its own spread."""
_DEG_PER_CHROMA = 155
"""It weighs saturation against hue as the dark green colour index (DGCI) does."""
_MIN_LIGHTER = 1.03
"""A pale crop is also lighter than that around it. A change of white balance between two photos is not."""
_MIN_YELLOWER_DEG = 28
"""Leaves that are this much yellower than the reference drop out of the cover. Such ground is pale, not thin."""
_MIN_SOUND_HUE_DEG = 90
"""The standard crop's hue. An even crop that is yellower may be a variety's colour, or pale all over."""
_MIN_HUE_FROM_SOIL_DEG = 110
"""Measured from the soil's colour, this hue is green even where red soil or evening light makes the pixels yellow."""
_MIN_DROP_BEYOND_WHITE_BALANCE = 2
"""In units of the smallest drop that counts. The white balance is unlikely to drift further within one field."""
_MAX_BESIDE_OTHER = 0.15
"""Of a patch's ring. More that is not crop makes it the shadow, the verge or the edge of something else."""
_MAX_UNSEEN_RING_SHARE = 0.25
"""With no boundary, a narrow patch that the edge of the imagery cuts off by more may be the edge of the field."""
_MIN_WIDE_PATCH_WIDTH_M = 12
"""A wider patch is no shadow or verge, whatever lies beside it."""
_THINNER_SHARE, _MIN_THINNER = 0.45, 0.12
"""Of the reference cover, and of the ground. Drifts of vigour take less."""
_LOCAL_WIDTH_M = 40
"""A thin patch is first compared with the crop within this width, which one frame of a flight shows."""
_LOCAL_LEVEL_RATIO = 1.12
"""The cover of sound crop over the median cover, which its gaps and weak spots lower."""
_WIDE_SIGMA_M = 3
"""Ground that is still thin after this smoothing is a wide patch."""
_MIN_CORE = {PALE: (1, 0.2), THIN: (0.5, 0)}
"""How much of a patch must have the full drop: as a share of `_MIN_PATCH_M2`, and of the patch itself."""
_EMERGED_COVER = 0.15
"""Below it, shoots are still coming up: an empty place may yet fill, and soil decides the colour."""
_MIN_PATCH_M2, _MIN_PATCH_WIDTH_M = 12, 2.5
"""Smaller is a plant or two, and narrower a wheel track or a missing row."""
_MAX_SHADOW_BRIGHTNESS = 0.62
"""Of the upper quartile of the ground's brightness. Darker crop is in a cloud's shadow, whose blue is no reference."""
_MIN_WEED_PLANT_SHARE, _MIN_WEED_WIDTH_M = 0.6, 1.5
"""In a crop with open rows, plants that are this dense over a greater width than a row's may be weeds."""
_MAX_TRACK_WIDTH_M = 8
"""A narrower strip without crop, with its mixed edges, counts as measured with the crop beside it."""


@dataclass(frozen=True)
class Patch:
    """Crop that falls clearly below its own ground."""

    class_name: str
    outline_m: shapely.Geometry
    confidence: float
    """A half where the drop or the crop around it only just counts, and towards 1 as both grow."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The result of comparing each cell with its reference."""

    greenness: np.ndarray
    """In sixths of the colour wheel, and NaN where there is no crop."""
    unmeasured: dict[str, ReasonMap]
    """By class name."""
    patches: list[Patch] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class GroundMasks:
    """Masks with one value per cell."""

    in_rows: np.ndarray
    """Rows are visible."""
    dead: np.ndarray
    discoloured: np.ndarray
    """A model reported yellow or purple plants. The ground counts as measured, and gets no second finding."""
    shifted: np.ndarray
    """A model saw yellow or purple plants with no green crop to compare with."""


def compare_crop(cells: CropCells, fields_m: Sequence[shapely.Geometry], masks: GroundMasks) -> Comparison:
    """Compare the crop with the best ground of each of `fields_m`, and elsewhere with that of the like crop around."""
    cell_m, seen = cells.grid.cell_m, cells.seen > 0.5
    sigma = max(_SIGMA_M / cell_m, 2)
    in_deep_shade = ~seen & (cells.colour_weight > _MIN_SHADE_WEIGHT)
    has_crop = in_deep_shade | (seen & (smoothed(cells.cover, seen, sigma / 2) > _MIN_COVER))
    greenness = np.full(seen.shape, np.nan, np.float32)
    if has_crop.any():
        colour_deg = _darkness_deg(cells, np.s_[:, :], seen | in_deep_shade, sigma)
        greenness[has_crop] = (colour_deg - running_median(colour_deg, has_crop, _NEAR_M / cell_m))[has_crop] / 60
    comparison = Comparison(greenness=greenness, unmeasured={name: ReasonMap(cells) for name in (PALE, THIN)})
    for reasons in comparison.unmeasured.values():
        reasons.mark(Reason.COLOUR_SHIFT, masks.shifted)
    compared = masks.discoloured.copy()
    for ground in like_grounds(cells, fields_m, masks.dead | masks.discoloured | masks.shifted):
        compared[ground.window] |= ground.crop
        _compare_ground(ground, cells, masks, sigma, comparison)
    track_cells = _MAX_TRACK_WIDTH_M / cell_m
    not_compared = morphed(seen & ~compared, cv2.MORPH_OPEN, track_cells)
    not_compared |= ~compared & ~morphed(compared & ~masks.discoloured, cv2.MORPH_DILATE, track_cells)
    is_planted = smoothed(cells.cover, seen, sigma) > _EMERGED_COVER
    for reasons in comparison.unmeasured.values():
        reasons.mark(Reason.NO_REFERENCE, not_compared & is_planted)
        reasons.mark(Reason.NO_CROP, not_compared | (cells.is_smooth & ~compared))
    return comparison


def _compare_ground(
    ground: LikeGround, cells: CropCells, masks: GroundMasks, sigma_cells: float, comparison: Comparison
) -> None:
    """Add the patches of `ground` to `comparison`, and mark its unmeasured cells there."""
    window, cell_m = ground.window, cells.grid.cell_m
    crop = ground.crop & ~masks.discoloured[window] & ~masks.shifted[window]
    living = crop & ~masks.dead[window]

    def mark_unmeasured(reason: Reason, class_names: Sequence[str] = (PALE, THIN)) -> None:
        for class_name in class_names:
            comparison.unmeasured[class_name].mark(reason, crop, window)

    if living.sum() * cell_m**2 < _MIN_PATCH_M2:
        mark_unmeasured(Reason.NO_REFERENCE)
        return
    colour_deg = _darkness_deg(cells, window, crop, sigma_cells)
    cover = smoothed(cells.cover[window], crop, sigma_cells)
    near_deg, near_cover = (running_median(each, living, _NEAR_M / cell_m) for each in (colour_deg, cover))
    if ground.has_boundary:
        greenness = comparison.greenness[window]
        np.copyto(greenness, (colour_deg - near_deg) / 60, where=living & np.isfinite(greenness))

    comparable, may_be_remnant = _find_reference_candidates(cells, window, living, sigma_cells)
    # The fringe of a purple patch has a bluer hue than sound crop.
    may_be_remnant &= ~morphed(masks.discoloured[window], cv2.MORPH_DILATE, 4 * sigma_cells)
    # Uneven ground with no rows may be a lawn or a meadow, whose bare places are no symptom.
    has_rows = masks.in_rows[window][living].mean() > 0.5
    min_thinner = _MIN_THINNER if has_rows else max(_MIN_THINNER, _SIGMAS * _spread(cover - near_cover, living))
    cover_reference = find_reference(
        cover[comparable], may_be_remnant[comparable], lambda level, _: np.maximum(_THINNER_SHARE * level, min_thinner)
    )
    logger.debug("%.0f m2 of like crop have a reference cover of %.2f", crop.sum() * cell_m**2, cover_reference.level)
    if cover_reference.level < _EMERGED_COVER:
        mark_unmeasured(Reason.NOT_EMERGED)
        return
    comparable &= cover > _MIN_COVER
    colour_reference = find_reference(
        colour_deg[comparable], may_be_remnant[comparable], lambda _, sigma: max(_MIN_PALER_DEG, _SIGMAS * sigma)
    )
    is_reference = comparable & (colour_reference.compute_drop(colour_deg) < EDGE_SHARE)
    hue_deg, hue_from_soil_deg = _measure_hues_deg(cells, window, is_reference)
    logger.debug("The reference crop has a hue of %.0f degrees", hue_deg)
    if hue_deg < MIN_GREEN_HUE_DEG and not (cells.absorbs_red and hue_from_soil_deg >= _MIN_HUE_FROM_SOIL_DEG):
        mark_unmeasured(Reason.COLOUR_SHIFT)
        return

    near_colour = Reference(0, max(_MIN_PALER_DEG, _SIGMAS * _spread(colour_deg - near_deg, living)))
    paleness = np.maximum(colour_reference.compute_drop(colour_deg), near_colour.compute_drop(colour_deg - near_deg))
    thinness = _compute_thinness(cover, living, cover_reference, min_thinner, cell_m)
    thinness[masks.dead[window]] = 1 / _THINNER_SHARE
    is_yellow = living & (cover > _MIN_COVER) & (colour_reference.level - colour_deg > _MIN_YELLOWER_DEG)
    is_bare_spot = living & morphed(cells.plants[window] < _MIN_COVER, cv2.MORPH_OPEN, _MIN_PATCH_WIDTH_M / cell_m)
    _add_patches(THIN, np.where(crop & ~is_yellow, thinness, 0), is_bare_spot, ground, cells, comparison)
    is_pale_candidate = is_yellow | (living & (thinness < 1))
    patch_count = len(comparison.patches)
    _add_patches(PALE, np.where(is_pale_candidate, paleness, 0), is_bare_spot, ground, cells, comparison)

    has_contrast = len(comparison.patches) > patch_count or (masks.discoloured[window] & ground.crop).any()
    if hue_deg < _MIN_SOUND_HUE_DEG and not has_contrast:
        mark_unmeasured(Reason.NO_REFERENCE, [PALE])
    if ground.is_younger:
        mark_unmeasured(Reason.NOT_EMERGED, [THIN])
    if min_thinner >= cover_reference.level:  # even bare ground would not stand out from the spread
        mark_unmeasured(Reason.NO_REFERENCE, [THIN])
    for class_name, reference in ((PALE, colour_reference), (THIN, cover_reference)):
        if not reference.is_sufficient:
            mark_unmeasured(Reason.NO_REFERENCE, [class_name])


def _compute_thinness(
    cover: np.ndarray, living: np.ndarray, reference: Reference, min_thinner: float, cell_m: float
) -> np.ndarray:
    """Return the drop in `cover`, in units of the smallest that counts, which is at least `min_thinner`.

    It is measured against the crop nearby, since the cover's scale drifts between a flight's frames. Where the ground
    is thin far and wide, it is measured against the field's `reference`.
    """
    local_level = _LOCAL_LEVEL_RATIO * running_median(cover, living, _LOCAL_WIDTH_M / cell_m)
    local_drop = (local_level - cover) / np.maximum(_THINNER_SHARE * local_level, min_thinner)
    wide_drop = reference.compute_drop(smoothed(cover, living, _WIDE_SIGMA_M / cell_m))
    in_wide_patch = morphed(living & (wide_drop > 1), cv2.MORPH_DILATE, 2 * _WIDE_SIGMA_M / cell_m)
    return np.where(in_wide_patch, np.maximum(local_drop, reference.compute_drop(cover)), local_drop)


def _find_reference_candidates(
    cells: CropCells, window: tuple[slice, slice], living: np.ndarray, sigma_cells: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks within `window`: the `living` cells outside cloud shadow, and those that can't be weeds."""
    brightness, plants = smoothed(cells.brightness[window], living, sigma_cells), cells.plants[window]
    in_shadow = living & (brightness < _MAX_SHADOW_BRIGHTNESS * np.percentile(brightness[living], 75))
    comparable = living & ~in_shadow
    may_be_weeds = np.zeros_like(living)
    if plants[living].mean() < _MIN_WEED_PLANT_SHARE:
        may_be_weeds = morphed(plants > _MIN_WEED_PLANT_SHARE, cv2.MORPH_OPEN, _MIN_WEED_WIDTH_M / cells.grid.cell_m)
    return comparable, ~morphed(may_be_weeds | in_shadow, cv2.MORPH_DILATE, 4 * sigma_cells)


def _measure_hues_deg(cells: CropCells, window: tuple[slice, slice], mask: np.ndarray) -> tuple[float, float]:
    """Return the mean hue of the plants in `mask`: from neutral grey, and from the soil's colour."""
    mean_colour = cells.colour[window][mask].sum() / max(cells.colour_weight[window][mask].sum(), 1e-9)
    hue_deg = 120 + math.degrees(cmath.phase(mean_colour + (1 - SOIL_SHARE_IN_FOLIAGE) * cells.soil_colour))
    return hue_deg, 120 + math.degrees(cmath.phase(mean_colour))


def _darkness_deg(cells: CropCells, window: tuple[slice, slice], chosen: np.ndarray, sigma_cells: float) -> np.ndarray:
    """Rate how dark a green the plants are: DGCI, in degrees of hue, without its brightness, which the light decides.

    Saturation counts only as far as the canopy is closed, since soil between the leaves lowers it.
    """
    along, across, weight = (
        blurred(each[window] * chosen, sigma_cells)
        for each in (cells.colour.real, cells.colour.imag, cells.colour_weight)
    )
    chroma = np.hypot(along, across) / np.maximum(weight, 1e-9)
    return np.degrees(np.arctan2(across, along)) - (1 - cells.openness) * _DEG_PER_CHROMA * chroma


def _spread(departures: np.ndarray, crop: np.ndarray) -> float:
    """Estimate a standard deviation in a way that patches don't widen."""
    return 1.48 * float(np.median(np.abs(departures[crop])))


def _add_patches(
    class_name: str,
    drop: np.ndarray,
    is_bare_spot: np.ndarray,
    ground: LikeGround,
    cells: CropCells,
    comparison: Comparison,
) -> None:
    """Add a patch to `comparison` for each region with a clear `drop`. Mark it unmeasured if it may be no symptom."""
    cell_m, crop = cells.grid.cell_m, ground.crop
    low = morphed(drop > EDGE_SHARE, cv2.MORPH_OPEN, _MIN_PATCH_WIDTH_M / cell_m)
    grid, min_cells, sound = cells.grid.part(*ground.window), _MIN_PATCH_M2 / cell_m**2, crop & ~low
    doubtful = np.zeros_like(crop)
    for window, patch in regions(low, min_cells, ring_cells(cell_m)):
        core_cells = np.count_nonzero(patch & (drop[window] > 1) & ~is_bare_spot[window])
        if core_cells < np.multiply(_MIN_CORE[class_name], (min_cells, patch.sum())).max():
            continue
        full_ring = ring_around(patch, cell_m)
        ring, brightness = full_ring & ~ground.outside[window], cells.brightness[ground.window][window]
        is_wide = morphed(np.pad(patch, 1), cv2.MORPH_ERODE, _MIN_WIDE_PATCH_WIDTH_M / cell_m).any()
        is_inside = is_wide or is_enclosed(ring, sound[window])
        edge_ratio = 0.0  # the share of the ring that is not crop, or not seen, over its limit
        if is_inside and not is_wide:
            unseen_share = 0 if ground.has_boundary else ground.outside[window][full_ring].mean()
            edge_ratio = max((~crop[window])[ring].mean() / _MAX_BESIDE_OTHER, unseen_share / _MAX_UNSEEN_RING_SHARE)
            is_inside = edge_ratio <= 1
        around = ring & sound[window]
        if class_name == PALE and around.any() and brightness[patch].mean() < _MIN_LIGHTER * brightness[around].mean():
            if np.median(drop[window][patch]) < _MIN_DROP_BEYOND_WHITE_BALANCE:
                continue
            is_inside &= cells.openness > 0.5  # in an open crop, the soil decides the brightness
        if is_inside:
            outline_m = warp(grid.part(*window).to_ground, mask_to_polygon(patch))
            peak_drop = max(float(np.percentile(drop[window][patch], 90)), 1)
            confidence = 1 - 0.5 * max(peak_drop**-2, float(edge_ratio))
            comparison.patches.append(Patch(class_name, outline_m, confidence))
        else:
            doubtful[window] |= patch
    comparison.unmeasured[class_name].mark(Reason.NO_REFERENCE, doubtful, ground.window)
