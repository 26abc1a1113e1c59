# The nutrient deficiency segmenter of the EF-YOLOv8s paper, for:
#     uavpipe train DATA --gsd METRES --recipe configs/yolov8s-seg.yaml
# The paper published no data. Its pictures were taken by a Mavic 3 from 15 to 20 m, and outlined in LabelMe.

architecture: yolov8s-seg
classes: [sulfur_deficiency, phosphorus_deficiency]
tile_px: 640
batch: 32
epochs: 150
mask_ratio: 16
