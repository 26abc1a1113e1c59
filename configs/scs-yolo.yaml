# SCS-YOLO, for cracked cane stalks: uavpipe train DATA --recipe configs/scs-yolo.yaml
# No weights come with it. UNFIT is a cracked stalk.

architecture: scs-yolo
parts: {rfac2f: true, dsa: true, dyhead: true}  # all false is YOLOv10n
classes: [FIT, UNFIT]
silent_classes: [FIT]
closeup: true
tile_px: 640
batch: 32
epochs: 300
