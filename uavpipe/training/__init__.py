"""From labelled pictures to a model folder: labels, splits, training, scoring and export."""
