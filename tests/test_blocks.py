"""Each block for the property that defines it, and each box loss against values worked out from its formula."""

import math

import pytest
import torch
from torchvision.ops import deform_conv2d

from uavpipe.models import architectures  # noqa: F401  (it keeps Ultralytics off the network)
from uavpipe.models.blocks.cp import PartialScales
from uavpipe.models.blocks.deformable import DeformableConv, tap_positions
from uavpipe.models.blocks.dsa import ConditionalConv, simam
from uavpipe.models.blocks.dyhead import DynamicBlock, TaskAttention
from uavpipe.models.blocks.leyolo import InvertedBottleneck
from uavpipe.models.blocks.rfac2f import ReceptiveFieldConv
from uavpipe.models.blocks.shuffle_attention import ShuffleAttention
from uavpipe.models.blocks.sppf_lska import LargeKernelAttention
from uavpipe.models.losses.weighted_inner import WeightedInnerIou
from uavpipe.models.losses.wise import WiseIou

# Squares of side 10, one moved 2 to the right: IoU 80/120, centres 2 apart, and an enclosing box of 12 by 10.
PREDICTED, TRUE = torch.tensor([[2.0, 0, 12, 10]]), torch.tensor([[0.0, 0, 10, 10]])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def reach_px(block, channels, channel=slice(None), side=61):
    """How wide a patch of the input the middle of the output depends on."""
    features = torch.rand(1, channels, side, side, requires_grad=True)
    block.eval()(features)[0, channel, side // 2, side // 2].sum().backward()
    return int(features.grad.abs().sum((0, 1, 2)).count_nonzero())


def test_cp_gives_a_half_a_quarter_and_a_quarter_of_its_channels_three_reaches():
    block = PartialScales(16)
    block.fusion = torch.nn.Identity()
    assert [reach_px(block, 16, channel) for channel in (15, 8, 7, 4, 3, 0)] == [3, 3, 7, 7, 13, 13]


def test_lska_sees_41_px_with_36_weights_a_channel():
    block = LargeKernelAttention(4)
    assert reach_px(block, 4) == 41
    assert sum(line.weight.numel() for line in block.attention[:4]) == 4 * 36


def test_receptive_field_attention_shares_out_the_taps_anew_at_each_position():
    weights = ReceptiveFieldConv(4).tap_weights(torch.randn(2, 4, 6, 5)).reshape(2, 4, 9, 6, 5)
    assert torch.allclose(weights.sum(2), torch.ones(2, 4, 6, 5))
    assert weights.std((3, 4)).min() > 0


def test_a_conditional_convolution_is_a_mixture_of_experts_chosen_for_each_picture():
    block, features = ConditionalConv(8), torch.randn(2, 8, 5, 5) + torch.tensor([3, -3]).view(2, 1, 1, 1)
    shares = block.router(features.mean((2, 3)))
    by_expert = torch.stack([torch.conv2d(features, expert[..., None, None]) for expert in block.experts], 1)
    assert torch.allclose(block(features), (shares[..., None, None, None] * by_expert).sum(1), atol=1e-5)
    assert not torch.allclose(shares[0], shares[1], atol=0.01)


def test_simam_favours_what_stands_out():
    features = torch.tensor([1.0, 1, 1, 5]).view(1, 1, 2, 2)  # mean 2, variance 3
    expected = [1 / (1 + math.exp(-(square / 12 + 0.5))) for square in (1, 1, 1, 9)]
    assert (simam(features) / features).flatten().tolist() == pytest.approx(expected, rel=1e-4)


def test_the_deformable_convolution_agrees_with_torchvision():
    block, features = DeformableConv(3), torch.randn(2, 3, 6, 8)
    offsets_xy, strengths = 2 * torch.randn(2, 18, 6, 8), torch.rand(2, 9, 6, 8)
    offsets_yx = offsets_xy.view(2, 9, 2, 6, 8).flip(2).reshape(2, 18, 6, 8)
    expected = deform_conv2d(features, offsets_yx, block.mix.weight.view(3, 3, 3, 3), padding=1, mask=strengths)
    assert torch.allclose(block(features, tap_positions(offsets_xy), strengths), expected, atol=1e-4)


def test_in_the_dynamic_head_a_level_hears_its_neighbours_and_no_further():
    levels = [torch.randn(1, 32, side, side, requires_grad=True) for side in (8, 4, 2)]
    outputs = DynamicBlock(32)(levels)
    heard = [torch.autograd.grad(each.sum(), levels, allow_unused=True, retain_graph=True) for each in outputs]
    assert [[slope is not None for slope in row] for row in heard] == [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
    assert [each.shape for each in outputs] == [each.shape for each in levels]


def test_task_attention_is_a_relu_until_it_learns_otherwise():
    block, features = TaskAttention(8), torch.randn(2, 8, 3, 3)
    assert not torch.allclose(block(features), features.relu())
    for parameter in block.lines[2].parameters():
        torch.nn.init.zeros_(parameter)
    assert torch.allclose(block(features), features.relu())


def test_leyolo_skips_the_widening_where_it_can_and_keeps_its_residual():
    lean, wide = InvertedBottleneck(16, 16, 16, 3, 1).eval(), InvertedBottleneck(16, 48, 16, 3, 2).eval()
    convolutions = [sum(isinstance(each, torch.nn.Conv2d) for each in block.modules()) for block in (lean, wide)]
    for block in (lean, wide):
        torch.nn.init.zeros_(block.narrow.conv.weight)
    features = torch.rand(1, 16, 8, 8)
    assert convolutions == [2, 3]
    assert torch.equal(lean(features), features)
    assert torch.equal(wide(features), torch.zeros(1, 16, 4, 4))


def test_shuffle_attention_weighs_half_by_channel_and_half_by_place_and_interleaves():
    block, features = ShuffleAttention(16, groups=4), torch.rand(2, 16, 5, 5) + 1
    torch.nn.init.ones_(block.gains)
    sources = [channel for pair in zip(range(8), range(8, 16), strict=True) for channel in pair]
    factors = block(features) / features[:, sources]
    assert 0 < factors.min() < factors.max() < 1
    assert (factors.std((2, 3))[0] > 1e-4).tolist() == [source % 4 >= 2 for source in sources]


@pytest.mark.parametrize("outlier", [0.2, 1, 3, 8])
def test_wise_iou_is_its_formula(outlier):
    expected = outlier / (3 * 1.9 ** (outlier - 3)) * math.exp(4 / 244) * (1 - 80 / 120)
    assert WiseIou().of_pairs(PREDICTED, TRUE, torch.tensor(outlier)).item() == pytest.approx(expected, rel=1e-5)


def test_wise_iou_gets_no_gradient_from_the_enclosing_box():
    predicted = PREDICTED.clone().requires_grad_()
    WiseIou().of_pairs(predicted, TRUE, torch.tensor(3.0)).backward()
    by_iou, by_distance = 80 * 10 / 120**2, (1 - 80 / 120) * 2 / 244
    assert predicted.grad[0, 2].item() == pytest.approx(math.exp(4 / 244) * (by_iou + by_distance), rel=1e-4)


@pytest.mark.parametrize("outlier", [0, 1 / 3, 2])
def test_the_weighted_inner_iou_loss_is_its_formula(outlier):
    ciou_loss, inner_iou = 1 - 80 / 120 + 4 / 244, 35 / 63  # the cores have a side of 7, and share 5 by 7
    expected = (1 - math.exp(-outlier)) * (ciou_loss + 1.3 * (1 - inner_iou))
    loss = WeightedInnerIou().of_pairs(PREDICTED, TRUE, torch.tensor(float(outlier)))
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_a_box_loss_weighs_by_the_target_scores_and_follows_the_mean_fit():
    loss, assigned = WiseIou(), torch.tensor([[True, False]])
    boxes = [torch.cat([each, each + 50])[None] for each in (PREDICTED, TRUE)]
    anchors, scores = torch.tensor([[5.0, 5], [55, 55]]), torch.tensor([[[0.5], [0.0]]])
    value, _ = loss(torch.zeros(1, 2, 64), boxes[0], anchors, boxes[1], scores, torch.tensor(2.0), assigned, None, None)
    assert value.item() == pytest.approx(loss.of_pairs(PREDICTED, TRUE, torch.tensor(1 / 3)).item() * 0.5 / 2)
    assert loss.mean_loss.item() == pytest.approx(0.99 + 0.01 / 3)
