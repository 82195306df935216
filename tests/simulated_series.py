"""Simulated time series, for the causal tests and their benchmarks."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

KINDS = ("white noise", "autocorrelated", "shared season", "shared trend", "with gaps")
HARDER_KINDS = (
    "random walks",
    "seasonal rain",
    "season, no dates",
    "seasonal symbols",
    "ten sites",
)


def red_noise(shocks, memory):
    return lfilter([1], [1, -memory], shocks)


def pair(kind, seed, coupling=0.0, n=200, delay=1):
    """Monthly x and y. Each shock of y holds `coupling` times an earlier shock of x."""
    rng = np.random.default_rng([seed, (KINDS + HARDER_KINDS).index(kind)])
    shocks = rng.normal(size=(2, n + 100))
    shocks[1, delay:] += coupling * shocks[0, :-delay]
    memory = {"white noise": 0, "autocorrelated": 0.9, "with gaps": 0.7, "random walks": 1}
    series = red_noise(shocks, memory.get(kind, 0.5))[:, 100:]
    steps = np.arange(n)
    wave = np.sin(2 * np.pi * (steps - rng.integers(12, size=(2, 1))) / 12)
    if kind in ("shared season", "season, no dates", "ten sites"):
        series += 2 * np.exp(wave)
    elif kind == "shared trend":
        series += 4 * steps / n + 6 * (steps / n) ** 2
    elif kind == "seasonal rain":
        series = np.maximum(series + wave, 0) ** 2
    elif kind == "seasonal symbols":
        series = np.digitize(series + wave + steps / n, [0, 1])
    months = pd.date_range("1990-01-01", periods=n, freq="MS")
    table = pd.DataFrame({"date": months, "x": series[0], "y": series[1]})
    if kind == "with gaps":
        table = table[(rng.random(n) > 0.1) & ((steps < n // 3) | (steps > n // 2))]
        table = table.assign(x=table.x.mask(rng.random(len(table)) < 0.03))
    elif kind == "season, no dates":
        table = table.drop(columns="date")
    elif kind == "ten sites":
        site = steps // 24
        table = table.assign(site=site, date=months[steps % 24], x=table.x + site, y=table.y - site)
    return table


def logistic_maps(seed, n=400, coupling=0.1):
    """Two chaotic populations, of which x drives y."""
    x, y = np.random.default_rng(seed).uniform(0.2, 0.8, 2)
    rows = []
    for _ in range(n + 100):
        x, y = x * (3.8 - 3.8 * x), y * (3.7 - 3.7 * y - coupling * x)
        rows.append((x, y))
    return pd.DataFrame(rows[100:], columns=["x", "y"])


FIVE_ARROWS = {("a", "b"), ("b", "c"), ("c", "d"), ("c", "e")}


def five_series(seed, n=600):
    """The chain a, b, c, where c is the common driver of d and, a step later, e."""
    shocks = np.random.default_rng(seed).normal(size=(5, n))
    series = {"a": red_noise(shocks[0], 0.5)}
    for own, (cause, effect) in zip(shocks[1:], sorted(FIVE_ARROWS), strict=True):
        series[effect] = red_noise(own + 0.5 * np.roll(series[cause], 1 + (effect == "e")), 0.4)
    season = 2 * np.sin(2 * np.pi * np.arange(n) / 12)
    table = pd.DataFrame({name: values + season for name, values in series.items()})
    return table.assign(date=pd.date_range("1950-01-01", periods=n, freq="MS"))
