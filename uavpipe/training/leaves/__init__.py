"""Trains a leaf model on photos that have one class label each, and no boxes."""
