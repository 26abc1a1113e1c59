"""Frames and models on an NVIDIA card. The tensor code runs on any torch device. Importing a module imports torch."""
