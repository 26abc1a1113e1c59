"""The blocks that the papers add, one a file. Each is built with the number of channels that reach it."""
