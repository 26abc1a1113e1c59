name: rows
classes: [row_gap]
silent_classes: [row_gap]
max_tilt_deg: 55
train_gsd_m: 0.08
gsd_range_m: [0.001, 0.12]
usual_height_m: 20
tile_px: 640
min_confidence: 0.5
tested_on: gaps cut into a picture of real cane, and simulated curved rows. No gap has been checked with a tape.
recipe: {version: 1}
