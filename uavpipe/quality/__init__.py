"""What a picture itself says of its worth: its light, its kind of colour, and which way the camera points."""
