"""The confusion matrix and the curves of an evaluation."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from uavpipe.training.metrics import THRESHOLDS, Scores

CONFUSION, CURVES = "confusion.png", "curves.png"
_STYLE = {"text.parse_math": False, "savefig.dpi": 120, "figure.constrained_layout.use": True}


def write_plots(folder: Path, scores: Scores, threshold: float) -> None:
    """Write the confusion matrix and the precision-recall curves."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        _confusion(scores, threshold).savefig(folder / CONFUSION)
        _curves(scores, threshold).savefig(folder / CURVES)


def _confusion(scores: Scores, threshold: float) -> Figure:
    matrix, names = scores.confusion(threshold), [*scores.classes, "nothing"]
    shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    figure = Figure((min(4 + 0.5 * len(names), 30),) * 2)
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(matrix):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, matrix[row, column], ha="center", va="center", color=colour)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted", ylabel="Labelled", title=f"Objects, at a confidence of {threshold:g} or more")
    return figure


def _curves(scores: Scores, threshold: float) -> Figure:
    figure = Figure((10, 8))
    trade, *by_threshold = figure.subplots(2, 2).flat
    for class_id in scores.labelled_ids:
        trade.plot(*scores.curve(class_id))
        rates = np.array([scores.rates(class_id, each) for each in THRESHOLDS])
        for axes, values in zip(by_threshold, rates.T, strict=True):
            axes.plot(THRESHOLDS, values)
    limits = {"xlim": (0, 1), "ylim": (0, 1.02)}
    trade.set(xlabel="Recall", ylabel="Precision", **limits)
    trade.legend(trade.lines, [scores.classes[class_id] for class_id in scores.labelled_ids])
    for axes, name in zip(by_threshold, ("Precision", "Recall", "F1"), strict=True):
        axes.axvline(threshold, color="grey", linestyle=":")
        axes.set(xlabel="Confidence threshold", ylabel=name, **limits)
    return figure
