"""Stage 4: what is run on the tiles."""
