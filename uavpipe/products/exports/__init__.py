"""Files for other programs: GIS, Google Earth, handheld receivers and machine terminals."""
