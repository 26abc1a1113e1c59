# Every setting, at its default. Copy this file, keep the lines that you change, and pass it with --config.
# docs/settings.md says what each one trades.

models: []            # empty: canopy and leaf; see two-models.yaml
device: auto          # auto, cpu or cuda
half_precision: true  # 16 bits where the card or the processor has them, and 8 for leaf
bands: []             # of a map, in order, such as [blue, green, red, red_edge, nir]; empty: from the map

looks:
  count: 1            # at each piece of ground
  recheck: true       # a second look at undecided sightings
  key_frames: auto    # true, false, or auto: above 1080p
  tile_px: 640        # for .pt weights
  overlap_px: 32

camera:
  view: auto          # auto, aerial or closeup
  profile:            # empty: the one that the video or the log names
  focal_per_width:    # empty: from the profile and the log
  height_m:           # above the crop; used where the log has no height
  gps_error_m: 1.5    # about 0.05 with an RTK fix

cameras: {}           # your own profiles

video:
  enabled: true
  full_size: false
  colour: auto        # auto, standard, hlg, d-log or d-log-m
  join_parts: true

rows:
  step_m: 5

zones:
  cell_m: 10          # suit it to the spreader's working width
  medium_percent: 5   # of a cell's ground
  high_percent: 20
  heading_deg: rows   # or degrees from north
  min_patch_m2: 4

live:                 # for uavpipe watch
  max_video_gb: 5
  segment_s: 60
  video_delay_s: 0.2  # of the picture behind the MAVLink positions
  memory_h: 12
