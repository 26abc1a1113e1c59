"""The commands, and the batch, the live watch and the review behind them."""
