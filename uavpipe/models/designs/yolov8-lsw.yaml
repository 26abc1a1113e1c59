layouts: {yolov8-lsw: yolov8n.yaml}
paper_classes: 5
parameters: {yolov8-lsw: 2_234_415}
base:
  layers:
    22: {block: depthwise_head.DepthwiseHead}
parts:
  leyolo:
    layers:  # `expanded` has the inner width of each bottleneck of a stage
      0: {args: [96, 3, 2]}
      1: {args: [96, 1, 1]}
      2: {block: leyolo.Stage, channels: 24, stride: 2, options: {kernel: 3, expanded: [24]}}
      4: {inputs: 2, block: leyolo.Stage, channels: 48, stride: 2, options: {kernel: 3, expanded: [96, 96]}}
      6: {inputs: 4, block: leyolo.Stage, channels: 88, stride: 2, options: {kernel: 5, expanded: [96, 192, 192, 192, 192]}}
      8: {inputs: 6, block: leyolo.Stage, channels: 128, stride: 2, options: {kernel: 5, expanded: [576, 576, 576, 576]}}
      9: {args: [512, 5]}
  shuffle_attention:
    layers:
      attention: {inputs: 8, block: shuffle_attention.ShuffleAttention}
      9: {inputs: attention}
  wiou_loss:
    box_loss: wise.WiseIou
