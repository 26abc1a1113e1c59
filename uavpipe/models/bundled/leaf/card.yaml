format_version: 1
name: leaf
architecture: ef-yolov8s
parts_off: []
classes:
- red_rot
- rust
- mosaic
- yellow_leaf
- healthy
- ring_spot
- other_damage
silent_classes:
- healthy
causes_to_check:
  other_damage: a disease that the model doesn't know, a pest, scorch or injury
lesion_maps: true
fallback_class: other_damage
min_probabilities:
  mosaic: 0.6
  red_rot: 0.65
  ring_spot: 0.8
  rust: 0.6
  yellow_leaf: 0.55
min_mottle:
  mosaic: 0.035
midrib_lesion_class: red_rot
train_gsd_m: 0.00059
gsd_range_m:
- 2.95e-05
- 0.0009735
usual_height_m: null
tile_px: 256
min_confidence: 0.17
trained_on: 1,567 real close-up photos of cane leaves from one public data set, with model-labelled blades and lesions,
  also on other backgrounds. Ring spots and other damage were drawn on real leaves, and one photo has real ring
  spots. Other plants, soil, sky and fields were examples of no cane leaf.
tested_on: 293 field photos from a farm in Indonesia, where it flags 98% of the diseased leaves and 17% of the healthy
  ones, and names 66%; 77% of its disease names are right. On 34 model-labelled photos from Thailand, India and
  Pakistan it flags 93% of the sick leaves, and gives 43% of the ring spots another disease's name. On 292 other
  photos of its own data set it names 87% of the diseased, and flags 5% of the healthy. It has not been tested on
  real video. The rules for photos were designed after the errors in Indonesia were known, and two versions of them
  were measured there; no threshold came from those photos.
data:
- source: By their file names, the Sugarcane Leaf Disease Dataset of S. Daphal and S. Koli (Mendeley Data, 10.17632/9424skmnrk.1),
    who labelled each photo; from the copies in github.com/Neill-Erasmus/sugarcane-leaf-disease-detection at aa6d1a2
    and github.com/KiranYBPatil/Sugarcane_Disease_Detector at 6b0b5bf
  licence: Third parties report CC BY 4.0; neither copy states a licence for the photos
- source: For thresholds only. By its class names and counts, the sugarcane leaf data set of Thite, Suryawanshi,
    Patil and Chumchu (10.1016/j.dib.2024.110268), who labelled each photo; from the copy in github.com/dishak8055-glitch/sugarcane-leaf-disease-detection
    at 6f1c003
  licence: Third parties report CC BY 4.0; the copy states no licence
- source: 'Leaves and fruit that are not cane: Roboflow Universe, artificial-intelligence-82oex/detecting-diseases
    v6; from github.com/0x90Vold/Plant-Disease-Detection at 63a919a'
  licence: CC BY 4.0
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
- source: Cane fields from simulate
  licence: AGPL-3.0-only
- source: 'Teacher: vit_small_patch14_dinov2.lvd142m'
  licence: Apache-2.0
results:
  indonesia:
    photos: 293
    healthy_flagged: 0.17
    diseased_flagged: 0.98
    diseased_named: 0.66
    names_right: 0.77
  other_countries:
    photos: 34
    sick_flagged: 0.93
    healthy_flagged_photos: 0
    red_rot_and_rust_named: 1.0
    ring_spots_given_another_name: 0.43
  test:
    all:
      photos: 292
      right: 0.887
    diseased:
      photos: 230
      right: 0.87
    red_rot:
      photos: 74
      right: 0.878
    rust:
      photos: 67
      right: 0.94
    mosaic:
      photos: 47
      right: 0.723
    yellow_leaf:
      photos: 42
      right: 0.905
    healthy:
      photos: 62
      right: 0.952
  other_plants:
    photos: 25
    flagged_photos: 0
  validation:
    all:
      photos: 340
      right: 0.876
    diseased:
      photos: 250
      right: 0.836
    red_rot:
      photos: 90
      right: 0.856
    rust:
      photos: 50
      right: 0.98
    mosaic:
      photos: 40
      right: 0.825
    yellow_leaf:
      photos: 70
      right: 0.714
    healthy:
      photos: 90
      right: 0.989
recipe:
  architecture: ef-yolov8s
  parts: {}
  closeup: true
  classes:
  - red_rot
  - rust
  - mosaic
  - yellow_leaf
  - healthy
  - ring_spot
  - other_damage
  silent_classes: []
  tile_px: 256
  epochs: 12
  batch: 16
  optimizer: muon
  learning_rate: 0.0012
  class_gain: 2.0
  mask_ratio: 4
  seed: 1
  augment:
    flips: true
    rotate_deg: 0.0
    zoom:
    - 0.7
    - 1.4
    splice_share: 0.0
    brightness: 0.06
    contrast: 0.35
    gamma: 0.35
    hue_deg: 7.0
    saturation: 0.35
    exposure_stops: 1.2
    white_balance: 0.16
    blur_share: 0.15
    motion_blur_share: 0.2
    compression_share: 0.4
