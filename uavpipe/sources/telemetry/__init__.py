"""Flight logs."""
