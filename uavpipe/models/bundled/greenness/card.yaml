name: greenness
classes: [pale]
causes_to_check:
  pale: nitrogen or sulfur deficiency, waterlogging, another variety, or weeds
max_tilt_deg: 55
train_gsd_m: 0.08
gsd_range_m: [0.001, 0.55]
usual_height_m: 20
tile_px: 640
min_confidence: 0.5
tested_on: one real field with nutrient deficiency, which is not cane, on two dates.
recipe: {version: 1}
