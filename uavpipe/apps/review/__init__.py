"""A person checks the findings, and the checked ones become training data."""
