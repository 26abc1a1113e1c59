"""A georeferenced orthomosaic, a window at a time."""

import math
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from uavpipe.localise.orthomosaic import MapLocaliser
from uavpipe.quality.shortfall import least_hindrances
from uavpipe.sources.image import SourceImage
from uavpipe.sources.orthomosaic import Orthomosaic
from uavpipe.support.prefetch import prefetched
from uavpipe.surveys.context import Outcome, Pass, RunContext
from uavpipe.surveys.ground import GroundParts
from uavpipe.surveys.notes import field_remarks, map_notes
from uavpipe.surveys.samples import white_balance
from uavpipe.tiling.usable import out_of_scale
from uavpipe.tiling.whole_image import WholeViewPlanner

_FINEST_M = 0.02
"""The crop analyses and the mosaic need no finer pixels. A model may."""
_SAMPLES = 4
"""Of the windows, for the white balance."""


def survey_orthomosaic(orthomosaic: Orthomosaic, context: RunContext) -> Outcome:
    """Survey a map with the models that suit its scale, and with the crop analyses."""
    with orthomosaic.raster.enable_random_access():
        return _survey_windows(orthomosaic, context)


def _survey_windows(orthomosaic: Orthomosaic, context: RunContext) -> Outcome:
    looks, gsd_m = context.settings.looks, orthomosaic.gsd_m
    models = [model for model in context.models if not model.card.is_closeup]
    finest_m = min([_FINEST_M, *(model.card.train_gsd_m for model in models)])
    windows = orthomosaic.windows(finest_m)

    def samples() -> Iterator[np.ndarray]:
        for window in windows[len(windows) // _SAMPLES // 2 :: len(windows) // _SAMPLES + 1]:
            yield orthomosaic.image(window, 0).pixels.rgb()

    def images() -> Iterator[SourceImage]:
        for number, window in enumerate(windows):
            yield orthomosaic.image(window, number)

    balance = white_balance([model for model in models if not out_of_scale(model.card, gsd_m)], samples)
    parts = GroundParts(context, models, lambda card: WholeViewPlanner(card, looks, looks.count), balance)
    error_per_axis_m = math.hypot(context.settings.camera.gps_error_m, orthomosaic.datum_accuracy_m / math.sqrt(2))
    localiser = MapLocaliser(windows, orthomosaic.path.name, orthomosaic.ground, error_per_axis_m)
    this_pass = Pass(context, "Looking", len(windows))
    with closing(prefetched(context.timer.timed("decode", images()), 1)) as source:
        fused = parts.run(this_pass, source, localiser)

    hindrances = parts.final_hindrances(fused)
    notes = [note for card, own in hindrances for note in map_notes(card, own, gsd_m)]
    return Outcome(
        kind="orthomosaic",
        fused=fused,
        frames=len(parts.branches[-1].hindrances),
        tiles=parts.tiles(fused),
        notes=[*orthomosaic.notes, *notes, *parts.crop_notes(fused)],
        shortfalls=this_pass.shortfalls,
        was_ended=bool(this_pass.shortfalls),
        unjudged=least_hindrances([own for _, own in hindrances]),
        field_remarks=field_remarks(balance, fused),
        recorded=orthomosaic.clock,
    )
