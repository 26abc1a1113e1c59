"""Stage 7: all that users open, made from the store."""
