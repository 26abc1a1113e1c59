name: cover
classes: [thin]
causes_to_check:
  thin: a poor stand, nitrogen or phosphorus deficiency, drought, waterlogging, compaction or soil pests
max_tilt_deg: 55
train_gsd_m: 0.08
gsd_range_m: [0.001, 0.55]
usual_height_m: 20
tile_px: 640
min_confidence: 0.5
tested_on: one real cane nitrogen trial and one real field of young cane. Its thin patches have not been checked on the ground.
recipe: {version: 1}
