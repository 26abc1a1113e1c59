"""Weights, and what is known about them."""
