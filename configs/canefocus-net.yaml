# CaneFocus-Net, for small lesions on cane leaves: uavpipe train DATA --recipe configs/canefocus-net.yaml

architecture: canefocus-net
parts: {cp: true, sppf_lska: true, p2_head: true, inner_iou_loss: true}  # all false is YOLO11n
classes: [healthy, mosaic, red_rot, rust, yellow]
closeup: true
tile_px: 640
batch: 32
epochs: 200
