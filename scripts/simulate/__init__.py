"""Simulated cane fields and flights, for training, samples and tests. Nothing here is real data."""
