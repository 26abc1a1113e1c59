"""The losses that the papers add, one a file."""
