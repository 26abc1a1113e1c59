layouts: {ef-yolov8n: yolov8n.yaml, ef-yolov8s: yolov8s.yaml, ef-yolov8m: yolov8m.yaml}
paper_classes: 5
parameters: {ef-yolov8n: 3_025_487, ef-yolov8s: 11_191_743, ef-yolov8m: 25_940_431}
parts:
  ema:
    layers:
      p3: {inputs: 15, block: ema.MultiScaleAttention}
      p4: {inputs: 18, block: ema.MultiScaleAttention}
      p5: {inputs: 21, block: ema.MultiScaleAttention}
      22: {inputs: [p3, p4, p5]}
  focal_loss:
    class_loss: focal.FocalLoss
