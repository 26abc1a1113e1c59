"""One reader a label format, and one labelled-picture type."""
