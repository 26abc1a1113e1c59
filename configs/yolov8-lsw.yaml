# YOLOv8-LSW, a light model for leaf diseases of bitter melon: uavpipe train DATA --recipe configs/yolov8-lsw.yaml
# No weights come with it.

architecture: yolov8-lsw
parts: {leyolo: true, shuffle_attention: true, wiou_loss: true}  # all false is the paper's YOLOv8n
classes: [downy_mildew, powdery_mildew, viral_disease, anthracnose, late_blight]
closeup: true
tile_px: 640
batch: 32
epochs: 300
