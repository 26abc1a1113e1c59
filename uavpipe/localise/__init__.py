"""Stage 2: where the camera was for each image, provisionally at once and finally at the end."""
