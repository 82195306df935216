"""Pictures of a parameter's draws."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesmod.arrays import Floats
from bayesmod.plots.style import INK, MUTED, SERIES, panels


def prior_and_posterior(prior: Mapping[str, Floats], posterior: Mapping[str, Floats]) -> Figure:
    """Each posterior in blue over its prior in grey, both scaled to the same height."""
    figure, axes = panels(posterior)
    for panel, (name, draws) in zip(axes, posterior.items(), strict=True):
        low, high = np.nanquantile(draws, [0.001, 0.999])
        margin = (high - low) or abs(high) or 1.0
        window = [low - 0.1 * margin, high + 0.1 * margin]
        if name in prior:
            # As much of the prior as leaves the posterior wide enough to see.
            wide = np.nanquantile(prior[name], [0.005, 0.995])
            window[0] = min(window[0], max(wide[0], low - 2 * margin))
            window[1] = max(window[1], min(wide[1], high + 2 * margin))
            _histogram(panel, prior[name], np.linspace(window[0], window[1], 21), MUTED, 0.5)
        _histogram(panel, draws, np.linspace(low, max(high, low + 1e-3 * margin), 25), INK, 0.8)
        panel.set(xlim=window, yticks=[])
        panel.spines["left"].set_visible(False)
    return figure


def _histogram(panel: Axes, draws: Floats, edges: Floats, colour: str, alpha: float) -> None:
    counts = np.histogram(draws, edges)[0]
    panel.stairs(counts / counts.max(initial=1), edges, fill=True, color=colour, alpha=alpha)


def traces(chains: Mapping[str, Floats]) -> Figure:
    """Each chain's draws in order. Chains that agree look like one band."""
    figure, axes = panels(chains)
    for panel, draws in zip(axes, chains.values(), strict=True):
        steps = np.arange(0, draws.shape[1], max(1, draws.shape[1] // 500))
        for index, chain in enumerate(draws):
            colour = SERIES[index % len(SERIES)]
            panel.plot(steps, chain[steps], linewidth=0.4, alpha=0.7, color=colour)
    return figure
