"""Pictures for reading a fit: the model on its data, effects, residuals, profiles and ROC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesmod.arrays import Array, Floats
from bayesmod.plots.style import ACCENT, INK, MUTED, SERIES, literal, panels

_MOST_POINTS = 5000
_MANY_COLOURS = (*SERIES, "#56b4e9", "#e377c2", "#8c564b", "#17becf", "#c00000", "#9acd32")


@dataclass(frozen=True)
class Layer:
    """Data, and the model at `x`: a curve if `joined`, else one mark for each value.

    `inner` holds the limits of the expected value, and `outer` those of a new observation.
    """

    label: str
    data_x: Array
    data_y: Floats
    x: Array
    mean: Floats
    inner: Floats | None = None
    outer: Floats | None = None
    joined: bool = True


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    layers: Sequence[Layer]


def _grid(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    size = (6.0, 4.0) if len(titles) == 1 else (3.6, 2.9)
    figure, axes = panels(titles, columns=2 if len(titles) == 4 else 3, size=size)
    for panel in axes:
        panel.locator_params(nbins=5)
    return figure, axes


def _name_axes(panel: Axes, x: str, y: str) -> None:
    if not any(label.get_rotation() for label in panel.get_xticklabels()):  # Else there is no room.
        panel.set_xlabel(literal(x), fontsize=9)
    panel.set_ylabel(literal(y), fontsize=9)


def _positions(panel: Axes, *values: Array) -> list[Array]:
    """Numbers and dates as they are, and labels at whole numbers."""
    if values[0].dtype.kind in "fiuM":
        return list(values)
    labels = np.unique(np.concatenate(values).astype(str))
    slanted = sum(map(len, labels)) > 28
    step = -(-len(labels) // 20)
    panel.set_xticks(
        range(0, len(labels), step), map(literal, labels[::step]), rotation=20 * slanted
    )
    panel.set_xlim(-0.5, len(labels) - 0.5)
    places = [np.searchsorted(labels, item.astype(str)).astype(float) for item in values]
    places[0] += np.random.default_rng(0).uniform(-0.2, 0.2, len(places[0]))
    return places


def _scatter(panel: Axes, x: Array, y: Floats, colour: str, count: int) -> None:
    shown = slice(None, None, max(1, -(-count // _MOST_POINTS)))
    size, alpha = (18, 0.8) if count < 100 else (7, 0.45)
    panel.scatter(x[shown], y[shown], size, colour, alpha=alpha, linewidths=0)


def model_on_data(contents: Sequence[Panel]) -> Figure:
    figure, axes = _grid([content.title for content in contents])
    for panel, content in zip(axes, contents, strict=True):
        layers, lines = content.layers, []
        count = sum(len(layer.data_y) for layer in layers)
        palette = SERIES if len(layers) <= len(SERIES) else _MANY_COLOURS
        for index, layer in enumerate(layers):
            colour = palette[index % len(palette)]
            data_x, x = _positions(panel, layer.data_x, layer.x)
            _scatter(panel, data_x, layer.data_y, colour if len(layers) > 1 else MUTED, count)
            if layer.joined:
                lines += panel.plot(x, layer.mean, color=colour, linewidth=1.5)
                for band, alpha in ((layer.inner, 0.25), (layer.outer, 0.08)):
                    if band is not None and palette is SERIES:
                        panel.fill_between(x, *band, color=colour, alpha=alpha, linewidth=0)
            elif layer.inner is None:
                _scatter(panel, x, layer.mean, colour, count)
            else:
                panel.vlines(x, *layer.inner, color=colour, linewidth=2)
                panel.plot(x, layer.mean, "o", color=colour, markersize=4)
        if 1 < len(lines) <= len(palette):
            panel.legend(lines, [literal(item.label) for item in layers], fontsize=7, frameon=False)
        _name_axes(panel, content.x_label, content.y_label)
    return figure


def residual_panels(against: Mapping[str, tuple[str, Array, Floats, bool]]) -> Figure:
    """For each title: the name and values along x, the residuals, and whether to mark them."""
    figure, axes = _grid(list(against))
    for panel, (name, values, residuals, marked) in zip(axes, against.values(), strict=True):
        (x,) = _positions(panel, values)
        panel.axhline(0, color=MUTED, linewidth=1)
        _scatter(panel, x, residuals, ACCENT if marked else INK, len(x))
        if values.dtype.kind in "fiu" and len(x) >= 60:
            bins = np.array_split(np.argsort(x), min(len(x) // 20, 12))
            means = np.array([(x[rows].mean(), residuals[rows].mean()) for rows in bins])
            panel.plot(*means.T, color="black", linewidth=1)
        _name_axes(panel, name, "residual, in sds")
    return figure


def profile_curve(
    name: str, values: Floats, logliks: Floats, cutoff: float, ends: Sequence[float], level: float
) -> Figure:
    figure, (panel,) = _grid([f"Profile of {name}, with its {100 * level:g}% interval"])
    panel.plot(values, logliks, color=INK)
    panel.plot(values[np.argmax(logliks)], logliks.max(), "o", color=INK)
    panel.axhline(cutoff, color=MUTED, linewidth=1, linestyle="--")
    for end in ends:
        panel.axvline(end, color=ACCENT, linewidth=1)
    fall = logliks.max() - cutoff
    panel.set_ylim(cutoff - fall, cutoff + 1.15 * fall)
    _name_axes(panel, name, "log-likelihood")
    return figure


def roc_curve(false_positives: Floats, true_positives: Floats, area: float) -> Figure:
    figure, (panel,) = panels([f"ROC curve, AUC {area:.3f}"], size=(3.9, 3.8))
    panel.plot([0, 1], [0, 1], color=MUTED, linewidth=1, linestyle="--")
    panel.plot(false_positives, true_positives, color=INK)
    _name_axes(panel, "share of 0s taken for 1", "share of 1s found")
    return figure
