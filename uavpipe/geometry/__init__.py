"""Pure geometry: the camera, homographies, polygons and coordinate systems."""
