format_version: 1
name: canopy
architecture: yolov8n-seg
parts_off: []
classes:
- yellowing
- purpling
silent_classes: []
causes_to_check:
  yellowing: sulfur or nitrogen deficiency
  purpling: phosphorus deficiency
standard_light: true
colour_symptoms:
- yellowing
- purpling
max_tilt_deg: 55.0
train_gsd_m: 0.06
gsd_range_m:
- 0.003
- 0.15
usual_height_m: 20.0
tile_px: 256
min_confidence: 0.44
trained_on: simulated cane and real seedlings and foliage, with symptoms painted on, and real soil, straw, roofs
  and trees with none. It has seen colours, not diagnoses, and no real cane from the air.
tested_on: real ground with no symptom (at worst 0.2% flagged), and one real cane field with recoloured plants (at
  worst F1 0.97), in five lights under a simulated camera. It has never been tested on a real deficiency.
data:
- source: Cane fields from uavpipe.simulate
  licence: AGPL-3.0-only
- source: 'Potato field orthomosaic, training strip: Chenghao Lu and Kang Yu, PrecisionAg Lab; github.com/paglab/UAV-weed-detection-paper
    at 7680ff9'
  licence: MIT
- source: 'Six drone photos of parkland: Piero Toffanin; github.com/pierotofy/drone_dataset_brighton_beach at 9506a9b'
  licence: BSD-2-Clause
- source: 'Soil, straw and seedlings: github.com/JoelWeberDev/agricultural_crop_row_detection at a07e9ab'
  licence: MIT
- source: 'A village from a kite: Andrew Zaborowski, OpenStreetMap-PL; github.com/merkato/odm_boruszyn_kap at f8e9eab'
  licence: CC BY 3.0
- source: 'Dry ground and scrub: Dennis Baldwin; github.com/OpenDroneMap/odm_data_caliterra at bec3dc7'
  licence: CC0
results:
  real:
    no_symptom_flagged_percent:
      mean: 0.0
      worst: 0.2
    recoloured_cane_f1:
      neutral: 1.0
      warm: 1.0
      cool: 0.966
      dim: 1.0
      haze: 1.0
    false_findings_in_three_videos: 0
  simulated:
    box:
      all:
        objects: 644
        precision: 0.931
        recall: 0.787
        f1: 0.852
        map50: 0.887
        map50_95: 0.636
      classes:
        yellowing:
          objects: 336
          precision: 0.941
          recall: 0.857
          f1: 0.897
          map50: 0.934
          map50_95: 0.691
        purpling:
          objects: 308
          precision: 0.921
          recall: 0.718
          f1: 0.807
          map50: 0.84
          map50_95: 0.581
    mask:
      all:
        objects: 644
        precision: 0.928
        recall: 0.784
        f1: 0.849
        map50: 0.882
        map50_95: 0.637
      classes:
        yellowing:
          objects: 336
          precision: 0.931
          recall: 0.848
          f1: 0.888
          map50: 0.922
          map50_95: 0.682
        purpling:
          objects: 308
          precision: 0.925
          recall: 0.721
          f1: 0.81
          map50: 0.842
          map50_95: 0.592
recipe:
  architecture: yolov8n-seg
  parts: {}
  closeup: false
  classes:
  - yellowing
  - purpling
  silent_classes: []
  tile_px: 256
  epochs: 22
  batch: 16
  optimizer: muon
  learning_rate: 0.002
  class_gain: 1.5
  mask_ratio: 4
  seed: 0
  augment:
    flips: true
    rotate_deg: 0.0
    zoom:
    - 0.7
    - 1.4
    splice_share: 0.0
    brightness: 0.0
    contrast: 0.1
    gamma: 0.1
    hue_deg: 4.0
    saturation: 0.3
    exposure_stops: 0.0
    white_balance: 0.02
    blur_share: 0.0
    motion_blur_share: 0.2
    compression_share: 0.25
