"""Stage 6: what a run keeps, from which its products are made without the models."""
