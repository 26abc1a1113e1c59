"""The analyses that need no labels: cover, greenness, and rows with their gaps."""
