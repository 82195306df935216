"""Series like the cause that cannot have driven the effect, and p-values from them."""

from collections.abc import Callable

import numpy as np

from bayesmod.arrays import Floats
from bayesmod.causal.least_squares import autoregressive_order, own_past
from bayesmod.causal.record import Record
from bayesmod.causal.timeline import complete
from bayesmod.kernels.jit import kernel
from bayesmod.threads import available_cores, thread_map

MOST_SURROGATES = 100_000
_ENOUGH_EXCEEDANCES = 20
_BIAS_DRAWS = 10
_THREADED_ROWS = 500

type Surrogate = Callable[[np.random.Generator], Floats]


def default_count(rows: int) -> int:
    return 999 if rows <= 2000 else 199


def null_distribution(
    statistic: Callable[[Floats], Floats],
    observed: Floats,
    surrogate: Surrogate,
    count: int,
    rows: int,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """The statistics of up to `count` surrogates, and the p-value of the first statistic.

    Drawing stops once that statistic has been reached 20 times. The p-value stays valid
    (Besag and Clifford 1991), and a pair with nothing to show costs a few dozen surrogates.
    """

    def draw(stream: np.random.Generator) -> Floats:
        return statistic(surrogate(stream))

    null = np.empty((0, len(observed)))
    reached = 0
    while len(null) < count and reached < _ENOUGH_EXCEEDANCES:
        streams = rng.spawn(min(_ENOUGH_EXCEEDANCES, count - len(null)))
        if rows >= _THREADED_ROWS:
            null = np.vstack([null, *thread_map(draw, streams, available_cores())])
        else:
            null = np.vstack([null, *map(draw, streams)])
        reached = int(np.sum(null[:, 0] >= observed[0] - 1e-12))
    return null, (1 + reached) / (1 + len(null))


def autoregressive_surrogate(record: Record, values: Floats, rng: np.random.Generator) -> Surrogate:
    """Draws with the autocorrelation and gaps of `values`, cleaned as the series itself was."""
    timeline, known = record.timeline, ~np.isnan(values)
    background = record.background(known)
    values = values - np.nanmean(values)
    order = autoregressive_order(timeline, values)

    def fit(series: Floats) -> Floats:
        matrix, _ = own_past(timeline, series, order)
        return np.asarray(np.linalg.lstsq(matrix[:, :-1], matrix[:, -1])[0])

    fitted = fit(values)
    shocks = own_past(timeline, values, order)[0] @ np.r_[-fitted, 1]
    shocks = shocks - shocks.mean() + 1e-9 * np.nanstd(values) * rng.normal(size=len(shocks))

    def draw(stream: np.random.Generator) -> Floats:
        grid = _autoregress(coefficients, shocks[stream.integers(len(shocks), size=size)])
        series = values.copy()
        series[known] = background.remove(grid[slots])
        return series

    size, slots, coefficients = timeline.grid_size, timeline.slots[known], _stable(fitted)
    # Removing a trend makes a series look less persistent. Measure by how much, and undo it.
    bias = np.mean([fit(draw(rng)) for _ in range(_BIAS_DRAWS)], axis=0) - coefficients
    coefficients = _stable(fitted - bias)
    return draw


def _stable(coefficients: Floats) -> Floats:
    radius = np.abs(np.roots(np.r_[1, -coefficients])).max()
    return np.asarray(coefficients / max(1, radius / 0.999) ** np.arange(1, len(coefficients) + 1))


@kernel
def _autoregress(coefficients: Floats, series: Floats) -> Floats:
    for now in range(len(coefficients), len(series)):
        for lag in range(len(coefficients)):
            series[now] += coefficients[lag] * series[now - 1 - lag]
    return series


def symbol_surrogate(record: Record, codes: Floats) -> Surrogate:
    """Chains of symbols whose chances follow the trend, seasons and memory of `codes`."""
    timeline, known = record.timeline, ~np.isnan(codes)
    indicators = np.equal.outer(codes[known], np.arange(np.nanmax(codes) + 1)).astype(float)
    anomalies = np.full((len(codes), indicators.shape[1]), np.nan)
    anomalies[known] = record.background(known).remove(indicators)
    order = min(max(autoregressive_order(timeline, each, 4.0) for each in anomalies.T), 6)
    past = np.hstack([timeline.lagged(each, range(1, order + 1)) for each in anomalies.T])
    rows = complete(past) & known
    memory = np.linalg.lstsq(past[rows], anomalies[rows], rcond=1e-8)[0]
    memory = np.ascontiguousarray(memory.reshape(-1, order, indicators.shape[1]))
    slots, grid = timeline.slots[known], np.arange(timeline.grid_size)
    expected = indicators - anomalies[known]
    chances = np.column_stack([np.interp(grid, slots, each) for each in expected.T])

    def draw(stream: np.random.Generator) -> Floats:
        series = codes.copy()
        series[known] = _chain(chances, memory, stream.random(len(chances)))[slots]
        return series

    return draw


@kernel
def _chain(chances: Floats, memory: Floats, uniforms: Floats) -> Floats:
    symbols, order, _ = memory.shape
    codes, surprises, cumulative = np.zeros(len(chances)), np.zeros_like(chances), np.zeros(symbols)
    for now in range(order, len(chances)):
        total = 0.0
        for symbol in range(symbols):
            chance = chances[now, symbol]
            for earlier in range(symbols):
                for lag in range(order):
                    chance += memory[earlier, lag, symbol] * surprises[now - 1 - lag, earlier]
            total += max(chance, 0.0)
            cumulative[symbol] = total
        drawn = 0
        while cumulative[drawn] < uniforms[now] * total:
            drawn += 1
        codes[now] = drawn
        for symbol in range(symbols):
            surprises[now, symbol] = (symbol == drawn) - chances[now, symbol]
    return codes
