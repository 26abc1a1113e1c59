"""What all fusers share: how a track becomes a finding, and what they give at the end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from uavpipe.analyses.crop.survey import CropSurvey
from uavpipe.detections.lesions import Lesions
from uavpipe.detections.observation import Observation
from uavpipe.fusion.evidence import Track
from uavpipe.fusion.projection import Projected
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.homography import warp
from uavpipe.localise.positions import CameraPosition
from uavpipe.models.card import ModelCard
from uavpipe.results import Finding
from uavpipe.store.coverage import Coverage
from uavpipe.store.leaves import LeafSample
from uavpipe.store.names import picture_name
from uavpipe.store.views import StoredView


@dataclass(frozen=True, kw_only=True)
class Fused:
    """The result of one source."""

    findings: list[Finding]
    coverages: list[Coverage]
    """One a model."""
    stored_views: Iterable[StoredView]
    """It can be gone through once."""
    ground: LocalGround | None
    crop: CropSurvey | None = None
    leaf_samples: Sequence[LeafSample] = ()


def new_finding(
    card: ModelCard, class_id: int, confidence: float, source: str, best_s: float | None, seen_s: Sequence[float | None]
) -> Finding:
    """Describe an object, with no id or place yet. `seen_s` has the time of each observation, or None for a photo."""
    times_s = [round(time_s, 3) for time_s in seen_s if time_s is not None]
    return Finding(
        id=0,
        class_name=card.classes[class_id],
        causes_to_check=card.causes_to_check.get(card.classes[class_id]),
        confidence=round(confidence, 3),
        looks=len(seen_s),
        source=source,
        first_seen_s=min(times_s, default=None),
        last_seen_s=max(times_s, default=None),
        best_seen_s=None if best_s is None else round(best_s, 3),
        model=card.name,
    )


def track_finding(track: Track, projected: Projected) -> Finding:
    """Describe a track in a plane, with all its passes."""
    seen_by = set().union(*(each.seen_by for each in (track, *track.other_passes)))
    best, seen_s = projected.observations[track.best], [projected.observations[row].time_s for row in seen_by]
    return new_finding(projected.card, track.class_id, track.confidence, best.source, best.time_s, seen_s)


def with_lesions(finding: Finding, lesions: Lesions | None) -> Finding:
    """Give a finding the share of its leaf that lesions cover, if that is known."""
    return replace(finding, lesion_percent=lesions.percent) if lesions else finding


def numbered(finding: Finding, finding_id: int) -> Finding:
    """Give a finding its id, and the name of its picture."""
    return replace(finding, id=finding_id, picture=picture_name(finding_id))


def at_camera(finding: Finding, position: CameraPosition | None, reach_m: float) -> Finding:
    """Put a finding at the camera's position, with an error that reaches as far as the object may be from it."""
    if position is None:
        return finding
    lat, lon, error_m = round(position.lat, 8), round(position.lon, 8), round(position.error_m + reach_m, 2)
    point = shapely.Point(lon, lat)
    return replace(finding, lat=lat, lon=lon, geometry=point, position_error_m=error_m, along_m=position.along_m)


def picture_view(
    observation: Observation, outlines: Mapping[int, shapely.Geometry], best_for: Mapping[int, Lesions | None]
) -> StoredView:
    """Describe a stored frame that has no place on the ground. The findings' outlines are in its image's view.

    `best_for` has the findings that no other frame shows better, each with its lesions.
    """
    assert observation.stored_frame
    to_view = observation.stored_frame.to_view
    to_px = np.linalg.inv(to_view)
    return StoredView(
        number=observation.stored_frame.number,
        model=observation.card.name,
        to_view=to_view,
        window_px=warp(to_px, observation.window),
        to_model=observation.to_grid @ to_view,
        outlines_px={finding_id: warp(to_px, outline) for finding_id, outline in outlines.items()},
        best_for=list(best_for),
        lesions_px={finding_id: warp(to_px, each.outline()) for finding_id, each in best_for.items() if each},
    )
