"""Shares a survey's ground out among its photos, so that the work grows with the ground and not with the photos."""

from collections.abc import Callable, Sequence

import numpy as np
import shapely

from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import polygonal, polygons_of
from uavpipe.localise.trajectory import Trajectory
from uavpipe.models.card import ModelCard
from uavpipe.sources.image import SourceImage
from uavpipe.tiling.candidates import CandidateFrame

_SPACING = 0.6
"""Of a photo's short side. Photos this far apart leave the outer fifth of each unused, where plants lean most."""
_MIN_EDGE_SHARE = 0.02
"""Of a photo's ground. Less, at the outer edge of a survey, is not worth a look."""
_MARGIN_SHARE = 0.03
"""Of a photo's side. Two photos put a plant's top this far apart, and each must show a plant on the seam whole."""
Shares = Sequence[shapely.Geometry | None]
"""For each photo, the ground in metres that it answers for, which may be empty. None is all that it shows."""


def photo_shares(card: ModelCard, trajectory: Trajectory, image_of: Callable[[int], SourceImage]) -> Shares:
    """Give each piece of ground to a photo that shows it legibly and near its middle. Only those photos are read."""

    judged_m = dict[int, shapely.Geometry]()

    def usable_m(key: int) -> shapely.Geometry:
        if key not in judged_m:
            view = trajectory.view_of(image_of(key))
            illegible_m = warp(view.to_ground, polygonal(view.image.preview.illegible & trajectory.ground_view(key)))
            judged_m[key] = polygonal(CandidateFrame.of(view, card, np.eye(3)).region - polygonal(illegible_m))
        return judged_m[key]

    placed = np.flatnonzero(trajectory.knows_outlines & (shapely.area(trajectory.footprints) > 0)).tolist()
    shares_m = share_out({key: trajectory.footprints[key] for key in placed}, usable_m)
    shares: list[shapely.Geometry | None] = [None] * len(trajectory.keyframes)
    for key in placed:
        if key not in judged_m or judged_m[key].area:  # an unusable one is looked at, so that the notes say why
            margin_m = _MARGIN_SHARE * np.sqrt(trajectory.footprints[key].area)
            shares[key] = polygonal(shares_m.get(key, shapely.Polygon()).buffer(margin_m, join_style="mitre"))
    return shares


def share_out(
    footprints_m: dict[int, shapely.Geometry], usable_m: Callable[[int], shapely.Geometry]
) -> dict[int, shapely.Geometry]:
    """Give well-spaced photos the ground that is nearest to each, and what they miss to any photo that shows it."""
    middles_m = dict[int, shapely.Geometry]()
    for key, footprint_m in footprints_m.items():
        spacing_m = _SPACING * 2 * footprint_m.boundary.distance(footprint_m.centroid)
        if not shapely.dwithin(list(middles_m.values()), footprint_m.centroid, spacing_m).any() and usable_m(key).area:
            middles_m[key] = footprint_m.centroid
    if not middles_m:
        return {}
    all_m = polygonal(shapely.union_all(list(footprints_m.values())))
    cells_m = shapely.voronoi_polygons(shapely.MultiPoint(list(middles_m.values())), extend_to=all_m, ordered=True)
    pairs = zip(middles_m, shapely.get_parts(cells_m) if len(middles_m) > 1 else [all_m], strict=True)
    shares_m = {key: polygonal(cell_m & usable_m(key)) for key, cell_m in pairs}
    keys, index = np.array(list(footprints_m)), shapely.STRtree(list(footprints_m.values()))
    for gap_m in polygons_of(all_m - shapely.union_all(list(shares_m.values()))):
        near, is_at_edge = index.query(gap_m, "intersects"), gap_m.dwithin(all_m.boundary, 1e-3)
        while len(near):
            offered_m2 = shapely.area(shapely.intersection(index.geometries[near], gap_m))
            best = near[offered_m2.argmax()]
            if offered_m2.max() <= (_MIN_EDGE_SHARE if is_at_edge else 1e-6) * index.geometries[best].area:
                break
            key, near = int(keys[best]), near[near != best]
            shares_m[key] = polygonal(shares_m.get(key, shapely.Polygon()) | polygonal(gap_m & usable_m(key)))
            gap_m = polygonal(gap_m - usable_m(key))
    return shares_m


def shared_part(candidate: CandidateFrame, share_m: shapely.Geometry | None) -> shapely.Geometry:
    """Give the part of a candidate's region that is its share."""
    if share_m is None:
        return candidate.region
    return polygonal(
        candidate.region & polygonal(warp(candidate.to_grid @ np.linalg.inv(candidate.view.to_ground), share_m))
    )
