# Ultralytics' segmenter as it is.
layouts:
  yolov8n-seg: yolov8n-seg.yaml
  yolov8s-seg: yolov8s-seg.yaml
  yolov8m-seg: yolov8m-seg.yaml
  yolov8l-seg: yolov8l-seg.yaml
  yolov8x-seg: yolov8x-seg.yaml
paper_classes: 2
parameters:
  yolov8n-seg: 3_264_006
  yolov8s-seg: 11_790_870
  yolov8m-seg: 27_240_806
  yolov8l-seg: 45_937_590
  yolov8x-seg: 71_752_774
