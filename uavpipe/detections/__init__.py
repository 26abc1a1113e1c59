"""What passes from the analyses to fusion, and the rule for which detections are one object."""
