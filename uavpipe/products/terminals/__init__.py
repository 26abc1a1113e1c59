"""Prescriptions as the terminals of spreaders, sprayers and spray drones take them."""
