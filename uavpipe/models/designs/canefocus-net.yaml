layouts: {canefocus-net: yolo11n.yaml}
paper_classes: 5
parameters: {canefocus-net: 2_997_388}
parts:
  cp:
    layers:
      2: {block: cp.CrossStagePartial, channels: 64}
      4: {block: cp.CrossStagePartial, channels: 128}
      6: {block: cp.CrossStagePartial, channels: 128}
      8: {block: cp.CrossStagePartial, channels: 256}
  sppf_lska:
    layers:
      9: {block: sppf_lska.AttentivePyramid, channels: 256}
  p2_head:
    layers:  # down from P3 to P2, and up again to where the stock neck goes on
      up: {inputs: 16, module: nn.Upsample, args: [null, 2, nearest]}
      with_p2: {inputs: [up, 2], module: Concat, args: [1]}
      p2: {inputs: with_p2, module: C3k2, repeats: 2, args: [128, false]}
      down: {inputs: p2, module: Conv, args: [128, 3, 2]}
      with_p3: {inputs: [down, 16], module: Concat, args: [1]}
      p3: {inputs: with_p3, module: C3k2, repeats: 2, args: [256, false]}
      17: {inputs: p3}
      23: {inputs: [p2, p3, 19, 22]}
  inner_iou_loss:
    box_loss: weighted_inner.WeightedInnerIou
