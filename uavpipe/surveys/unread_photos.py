"""Gives a verdict to the photos that never reached a model, where the others are close-ups."""

from dataclasses import replace
from pathlib import Path

from uavpipe.sources.media import Media
from uavpipe.sources.pictures import counting_order, is_picture
from uavpipe.store.leaves import LeafSample
from uavpipe.surveys.context import Outcome


def with_unread_photos(outcome: Outcome, media: Media, source: Path) -> Outcome:
    """Add the photos that can't be read, or are not in natural colour, as unusable."""
    if not outcome.fused.leaf_samples:
        return outcome
    read = {photo.path for photo in media.photos}.union(media.maps_left_out)
    unread = [
        LeafSample(photo=path.relative_to(source).as_posix(), unusable=media.not_colour.get(path, "can't be read"))
        for path in media.files
        if is_picture(path) and path not in read
    ]
    samples = sorted([*outcome.fused.leaf_samples, *unread], key=lambda each: counting_order(Path(str(each.photo))))
    return replace(outcome, fused=replace(outcome.fused, leaf_samples=samples))
