"""Stage 5: the detections of many images become findings, each object once."""
