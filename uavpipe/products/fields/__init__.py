"""From findings to what is done in the field: figures, zones, waypoints and prescriptions."""
