"""Predicted against observed."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from bayesmod.arrays import Floats
from bayesmod.plots.style import ACCENT, INK, panels

_MOST_POINTS = 5000


def predicted_against_observed(pairs: Mapping[str, tuple[Floats, Floats]]) -> Figure:
    """A panel for each (predicted, observed), with the line on which the two are equal."""
    figure, axes = panels(pairs, size=(2.5, 2.5) if len(pairs) > 2 else (3.8, 3.6))
    for panel, (predicted, observed) in zip(axes, pairs.values(), strict=True):
        shown = slice(None, None, -(-len(observed) // _MOST_POINTS))
        size, alpha = (18, 0.8) if len(observed) < 100 else (5, 0.35)
        panel.scatter(predicted[shown], observed[shown], size, INK, alpha=alpha, linewidths=0)
        ends = [np.min(predicted), np.max(predicted)]
        panel.plot(ends, ends, color=ACCENT, linewidth=1)
        panel.set_xlabel("predicted", fontsize=8)
        panel.set_ylabel("observed", fontsize=8)
    return figure
