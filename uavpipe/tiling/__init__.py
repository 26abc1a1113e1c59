"""Stage 3: which tiles of which image a model looks at, and how they are cut."""
