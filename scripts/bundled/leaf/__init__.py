"""The training pictures of the bundled `leaf` model."""
