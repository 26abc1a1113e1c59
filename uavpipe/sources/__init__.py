"""Stage 1: video, photos and live streams, each with what its log says."""
