# The leaf disease detector of the EF-YOLOv8s paper, for: uavpipe train DATA --recipe configs/ef-yolov8s.yaml
# The paper published no data. Its photos were taken from 15 to 30 cm, and boxed in LabelImg.

architecture: ef-yolov8s
parts: {ema: true, focal_loss: true}  # both false is YOLOv8s
classes: [brown_stripe, rust, ring_spot, brown_spot, red_rot]
closeup: true
tile_px: 640
batch: 32
epochs: 200
