# Ultralytics' detector as it is: what the others are compared with.
layouts: {yolov8n: yolov8n.yaml, yolov8s: yolov8s.yaml, yolov8m: yolov8m.yaml}
paper_classes: 5
parameters: {yolov8n: 3_011_823, yolov8s: 11_137_535, yolov8m: 25_859_215}
