"""The branches and the fuser that flights, drone photos and orthomosaics share."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import shapely

from uavpipe.analyses.imagery import GROUND_CARD, ImageryAnalysis
from uavpipe.analyses.yolo.model import Model
from uavpipe.fusion.crop import CropFuser
from uavpipe.fusion.ground import GroundFused, GroundFuser
from uavpipe.geometry.camera import HEIGHT
from uavpipe.localise.trajectory import Trajectory
from uavpipe.localise.views import GroundView
from uavpipe.models.card import ModelCard
from uavpipe.models.catalogue import ROWS
from uavpipe.pipeline import Branch, Localiser, Planner
from uavpipe.quality.balance import WhiteBalance
from uavpipe.quality.hindrances import Hindrances
from uavpipe.store.names import STORED_FRAMES
from uavpipe.surveys.context import Pass, RunContext, tiles_of
from uavpipe.surveys.notes import describe_unmeasured
from uavpipe.tiling.new_ground import NewGroundPlanner
from uavpipe.tiling.photo_shares import Shares
from uavpipe.tiling.usable import final_hindrances, out_of_scale, shares_in_range


class GroundParts:
    """Each model has a branch. One more keeps the ground's pixels: for the crop analyses, or where no model would."""

    def __init__(
        self,
        context: RunContext,
        models: Sequence[Model],
        planner_for: Callable[[ModelCard], Planner[GroundView]],
        balance: WhiteBalance,
        ground_shares: Shares = (),
    ) -> None:
        self._cards, self._crop_cards = [model.card for model in models], context.crop_cards
        self.model_branches = [context.branch(model, planner_for(model.card), balance) for model in models]
        planner = NewGroundPlanner(GROUND_CARD, self._wants_pixels, ground_shares)
        self._imagery = Branch(planner, ImageryAnalysis(context.folder.frame_store))
        self.branches = [*self.model_branches, self._imagery]
        folder = context.folder.path / STORED_FRAMES
        crop = CropFuser(cards=self._crop_cards, frames_folder=folder, fields=context.fields, stop=context.stop)
        self._fuser = GroundFuser(self._cards, crop, balance)

    def run[Item](
        self, this_pass: Pass, source: Iterable[Item], localiser: Localiser[Item, GroundView, Trajectory]
    ) -> GroundFused:
        """Make one pass through a source."""
        fused = this_pass.run(source, localiser, self.branches, self._fuser)
        if fused.crop and fused.crop.was_stopped:
            this_pass.shortfalls.append(
                "The run was stopped before cover, greenness and rows were measured everywhere."
            )
        return fused

    def final_hindrances(self, fused: GroundFused) -> list[tuple[ModelCard, list[Hindrances]]]:
        """Give each model's card with what kept it from each keyframe. The crop analyses come last, as one."""
        trajectory, found = fused.trajectory, [branch.hindrances for branch in self.model_branches]
        cards = list(self._cards)
        if self._crop_cards and trajectory.knows_outlines.any():
            widest = max(self._crop_cards, key=lambda card: card.gsd_range_m[1])
            cards.append(widest.model_copy(update={"name": "The crop analysis"}))
            found.append(self._imagery.hindrances)
        return [
            (card, final_hindrances(trajectory, card, own, shares_in_range(trajectory, card)))
            for card, own in zip(cards, found, strict=True)
        ]

    def tiles(self, fused: GroundFused) -> dict[str, int]:
        """Count each model's tiles. A crop analysis counts one for each stored frame that it used."""
        by_frames = {
            each.card.name: int(np.count_nonzero(shapely.area(each.windows))) for each in fused.crop_projections
        }
        return tiles_of(self.model_branches) | by_frames

    def crop_notes(self, fused: GroundFused) -> Iterator[str]:
        """Say what the crop analyses could not do, and where any analysis could not measure what it saw."""
        crop = fused.crop
        if self._crop_cards and not fused.trajectory.knows_outlines.any():
            yield "Cover, greenness and rows were not measured: they need positions, a heading and a height."
        if crop and crop.was_stopped:
            return
        if crop and crop.rows is None and any(card.name == ROWS for card in self._crop_cards):
            yield "Rows and gaps were not measured: they need 12 cm a pixel or finer, and ground within about 250 ha."
        yield from filter(None, map(describe_unmeasured, fused.coverages))

    def _wants_pixels(self, view: GroundView) -> bool:
        gsd_m = view.pose[HEIGHT] / view.reading.focal_per_width / view.image.size_px[0]
        return bool(self._crop_cards) or all(out_of_scale(card, gsd_m) for card in self._cards)
