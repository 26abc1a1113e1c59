# Two of your own models in one run. Each is used only where the footage suits its scale.
# Paths are relative to this file.

models:
  - weights: weights/deficiency-seg.pt
    train_gsd_m: 0.006      # trained on 4K from 16 m
  - weights: weights/leaf-disease.pt
    train_gsd_m: 0.0003     # trained on close-ups
    min_confidence: 0.35
    max_upscale: 2
