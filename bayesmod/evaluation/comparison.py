"""`compare`: which of several models predicts best?"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp, softmax

from bayesmod.arrays import Floats, Indices
from bayesmod.data.columns import column_of
from bayesmod.errors import InputError, listing, located
from bayesmod.evaluation.criteria import pointwise_criteria, reliable_k, standard_error
from bayesmod.evaluation.fitted import Fitted
from bayesmod.evaluation.held_out import Masks, Tables, forecasts, observed_rows, training_part
from bayesmod.evaluation.refits import run_all, sample_quietly, settled
from bayesmod.evaluation.same_rows import matching_cells
from bayesmod.inference.fit import Fit
from bayesmod.inference.likelihood.maximum import mle
from bayesmod.inference.summary import format_table
from bayesmod.model.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A smaller difference in elpd is no evidence, whatever its standard error (Sivula et al. 2025).
_NEGLIGIBLE = 4.0
# Draws times observations. A larger fit is scored on fewer of its draws, but at least 2000.
_MOST_CELLS = 40_000_000


@dataclass(repr=False)
class Comparison:
    """table: a row for each model, best first. Higher elpd and lower AIC are better.
    pointwise: for each model, its criteria on each unit that was left out.
    verdict: what the table says, in words.
    notes: how it was computed, and where to doubt it.
    """

    table: pd.DataFrame
    pointwise: dict[str, pd.DataFrame]
    verdict: str
    notes: list[str]

    def plot(self) -> Figure:
        from bayesmod.plots.checks import differences

        rows = {
            f"{name}{'' if row['converged'] else ' (not converged)'}": (
                row["loo_diff"],
                row["loo_diff_se"],
            )
            for name, row in self.table.iterrows()
        }
        return differences(rows, "elpd_loo less the best, with two standard errors")

    def __repr__(self) -> str:
        notes = [f"Note: {text}" for text in self.notes]
        return "\n".join([format_table(self.table).to_string(), "", self.verdict, *notes])


def by_name[T](items: Mapping[str, T] | Sequence[T], what: str) -> dict[str, T]:
    if isinstance(items, list | tuple):
        items = {f"{what} {index}": item for index, item in enumerate(items, 1)}
    if not isinstance(items, Mapping) or len(items) < 2:
        raise InputError('give at least two to compare, as in {"one": fit, "other": other_fit}.')
    return {str(name): item for name, item in items.items()}


def compare(
    fits: Mapping[str, Fit] | Sequence[Fit],
    *,
    leave_out: str | None = None,
    refit: int = 10,
    aic: bool = True,
    seed: int = 0,
    progress: bool = True,
) -> Comparison:
    """LOO, WAIC and AIC for fits of the same rows.

    One row is left out at a time or, with `leave_out`, all rows with one value of that column.
    Where importance sampling fails for at most `refit` of those, the model is fitted again
    without each. `aic=False` skips the search for the maximum likelihood.
    """
    fitted = {}
    for name, fit in by_name(fits, "model").items():
        with located(name):
            fitted[name] = Fitted(fit, _MOST_CELLS, fewest_draws=2000)
            if fit.model is None and "formula" in (fit.spec or {}).get("model", ()):
                fit.runnable_model()  # Only the model knows how its response is transformed.
            if not fitted[name].series:
                raise InputError("this fit has no observations, so it cannot be scored.")
    first = next(iter(fitted))
    shared, labels = _units(fitted[first], leave_out)
    units = {name: np.empty_like(shared) for name in fitted}
    for name, own in fitted.items():
        units[name][matching_cells(fitted[first].series, own.series, (first, name))] = shared

    pointwise, notes = {}, [_what_is_left_out(fitted[first], leave_out, len(labels), len(shared))]
    for name, own in fitted.items():
        with located(name):
            points = pointwise[name] = _criteria(own, units[name]).set_axis(labels)
        points["unreliable"] = points["pareto_k"] > reliable_k(len(own.chosen))
        points["refitted"] = False
        if points["unreliable"].sum() <= refit:
            _refit(name, own, units[name], points, seed, progress)
    aics = {name: _aic(own) if aic else np.nan for name, own in fitted.items()}
    table = _table(pointwise, aics, {name: own.fit.converged for name, own in fitted.items()})
    notes += _notes(table, pointwise, fitted, aic)
    return Comparison(table, pointwise, _verdict(table), notes)


def _units(fitted: Fitted, leave_out: str | None) -> tuple[Indices, pd.Index]:
    """The unit of each cell, and the units' labels."""
    keys: list[object] = []
    for series in fitted.series:
        if leave_out is None:
            keys += [(series.dataset or series.label, row) for row in series.rows]
        elif series.table is None:
            raise InputError("a hand-written pm.Model has no columns. Remove `leave_out`.")
        else:
            keys += list(column_of(series.table, leave_out).iloc[series.rows].astype(str))
    codes, labels = pd.Series(keys).factorize(use_na_sentinel=False)
    if len(labels) < 2:
        raise InputError(f"there is only one {leave_out or 'row'}, so none can be left out.")
    if leave_out is not None:
        return codes, pd.Index(labels, name=leave_out)
    tables = fitted.fit.data
    named = [(name, tables[name].index[row] if name in tables else row) for name, row in labels]
    return codes, pd.MultiIndex.from_tuples(named, names=["data", "row"])


def _criteria(fitted: Fitted, units: Indices) -> pd.DataFrame:
    parts, start = fitted.log_likelihood(), 0
    totals = {"plain": np.zeros((units.max() + 1, len(fitted.chosen)))}
    if any(series.weight != 1 for series in fitted.series):
        totals["weighted"] = np.zeros_like(totals["plain"])
    for series, part in zip(fitted.series, parts, strict=True):
        if part.shape[1] != len(series.values):
            raise InputError(f"'{series.label}' is multivariate, and has no score for one value.")
        if series.log_jacobian is not None:
            part = part + series.log_jacobian
        own, start = units[start : start + part.shape[1]], start + part.shape[1]
        for total, weight in zip(totals.values(), (1, series.weight), strict=False):
            np.add.at(total, own, weight * part.T)
    return pointwise_criteria(*(total.T for total in totals.values()))


def _refit(
    name: str, fitted: Fitted, units: Indices, points: pd.DataFrame, seed: int, progress: bool
) -> None:
    """Replace the unreliable entries of `points` by those of real fits."""
    fit, failed = fitted.fit, np.flatnonzero(points["unreliable"])
    if not (len(failed) and fit.converged and isinstance(fit.model, Model)):
        return
    if any(item.correlated_over for key in fit.model.datasets for item in fit.model.observed(key)):
        return  # A row's score is given the row before it, which a refit would take away.
    if not fit.model.process.differentiable:  # One more calibration of a simulator can take hours.
        return
    ends = np.cumsum([len(series.values) for series in fitted.series])
    jobs = []
    for unit in failed:
        held = {key: np.zeros(len(fit.data[key]), bool) for key in fit.model.datasets}
        for series, own in zip(fitted.series, np.split(units, ends[:-1]), strict=True):
            held[str(series.dataset)][series.rows[own == unit]] = True
        jobs.append((held, seed + int(unit)))
    job, title = partial(_exact_elpd, fit.model, fit.data), f"Refitting {name} {len(jobs)} times"
    exact = np.array(run_all(job, jobs, title, progress=progress))
    done = np.isin(np.arange(len(points)), failed[~np.isnan(exact)])
    change = exact[~np.isnan(exact)] - points["elpd_loo"].to_numpy()[done]
    points.loc[done, "elpd_loo"] += change
    points.loc[done, "p_loo"] -= change
    points.loc[done, ["refitted", "unreliable"]] = True, False


def _exact_elpd(model: Model, tables: Tables, job: tuple[Masks, int], cores: int) -> float:
    """NaN where there is no answer, as for the only row of a factor's level."""
    held, seed = job
    kept = {name: rows & ~held[name] for name, rows in observed_rows(model, tables).items()}
    try:
        # The priors stay as they were, so that this is what importance sampling estimates.
        smaller, training = training_part(model, tables, kept)
        fit = sample_quietly(settled(smaller, model.learned), training, seed=seed, cores=cores)
        parts = list(forecasts(model, fit, tables, held, seed))
    except InputError:
        return np.nan
    joint = np.hstack([part.log_likelihood for part in parts]).sum(axis=1)
    return float(logsumexp(joint) - np.log(len(joint))) if fit.converged else np.nan


def _aic(fitted: Fitted) -> float:
    model = fitted.fit.model
    if model is None or (isinstance(model, Model) and not model.process.differentiable):
        return np.nan
    scalars = [name for name in fitted.parameters if name in fitted.fit.names]
    start = {name: float(np.median(fitted.columns[name])) for name in scalars}
    try:
        found = mle(model, fitted.fit.data or None, start=start)
    except InputError:
        return np.nan
    return float(found.aic) if found.converged and found.aic is not None else np.nan


def _table(
    pointwise: Mapping[str, pd.DataFrame], aics: Mapping[str, float], converged: Mapping[str, bool]
) -> pd.DataFrame:
    loo, waic = (
        pd.DataFrame({name: points[key].to_numpy() for name, points in pointwise.items()})
        for key in ("elpd_loo", "elpd_waic")
    )
    order = sorted(pointwise, key=lambda name: (not converged[name], -loo[name].sum()))
    sound = [name for name in order if converged[name]]
    table = pd.DataFrame(index=pd.Index(order, name="name"))
    table["rank"] = pd.Series(range(1, len(sound) + 1), index=sound, dtype="Int64")
    table["elpd_loo"], table["se"] = loo.sum(), loo.apply(standard_error)
    table["p_loo"] = [pointwise[name]["p_loo"].sum() for name in order]
    gaps = loo.sub(loo[order[0]], axis="index")
    table["loo_diff"], table["loo_diff_se"] = gaps.sum(), gaps.apply(standard_error)
    table["weight"] = _stacking_weights(loo[sound])
    table["max_k"] = [pointwise[name]["pareto_k"].max() for name in order]
    table["elpd_waic"] = waic.sum()
    gaps = waic.sub(waic[waic[sound or order].sum().idxmax()], axis="index")
    table["waic_diff"], table["waic_diff_se"] = gaps.sum(), gaps.apply(standard_error)
    table["waic_weight"] = _relative_likelihoods(table.loc[sound, "elpd_waic"])
    table["aic"] = pd.Series(aics)
    table["aic_diff"] = table["aic"] - table["aic"].min()
    table["aic_weight"] = _relative_likelihoods(-table["aic"].dropna() / 2)
    table["converged"] = pd.Series(converged)
    return table


def _relative_likelihoods(logs: pd.Series) -> pd.Series:
    return pd.Series(softmax(logs) if len(logs) else [], index=logs.index, dtype=float)


def _stacking_weights(elpd: pd.DataFrame) -> pd.Series:
    """The mixture of the models that predicts best."""
    import arviz_stats
    from arviz_stats.utils import ELPDData

    if elpd.shape[1] < 2:
        return pd.Series(1.0, index=elpd.columns)

    def as_arviz(values: Floats) -> ELPDData:
        sizes = {"n_samples": 1, "n_data_points": len(values), "scale": "log", "good_k": None}
        pointwise = xr.DataArray(values, dims="unit")
        return ELPDData(elpd=values.sum(), se=0.0, p=0.0, warning=False, elpd_i=pointwise, **sizes)

    # The weights do not change with a unit's level, and an outlier's would round to 0.
    relative = elpd.sub(elpd.max(axis="columns"), axis="index").clip(lower=-100)
    with warnings.catch_warnings(action="ignore"):
        results = {name: as_arviz(column.to_numpy()) for name, column in relative.items()}
        weights = arviz_stats.compare(results, round_to="none")["weight"].clip(lower=0)
    return weights / weights.sum()


def _verdict(table: pd.DataFrame) -> str:
    sound = table[table["converged"]]
    if len(sound) < 2:
        return "Fewer than two of these fits converged, so there is no ranking."
    best, rest = sound.index[0], sound.iloc[1:]
    close = -rest["loo_diff"] < np.maximum(2 * rest["loo_diff_se"], _NEGLIGIBLE)

    def named(rows: pd.DataFrame) -> str:
        gaps = zip(rows.index, rows["loo_diff"], rows["loo_diff_se"], strict=True)
        return listing(f"'{name}' (by {abs(gap):.1f}, se {se:.1f})" for name, gap, se in gaps)

    sentences = []
    if close.any():
        sentences.append(
            f"The data cannot tell these apart: '{best}' is only a little ahead of "
            f"{named(rest[close])}. Prefer the simpler, or the one that makes more sense."
        )
    if not close.all():
        sentences.append(f"'{best}' predicts clearly better than {named(rest[~close])}.")
    return " ".join(sentences)


def _what_is_left_out(fitted: Fitted, leave_out: str | None, units: int, cells: int) -> str:
    unit = f"value of '{leave_out}'" if leave_out else "row" if fitted.fit.data else "observation"
    return f"One {unit} is left out at a time: {units} in all, with {cells} observations."


def _notes(
    table: pd.DataFrame,
    pointwise: Mapping[str, pd.DataFrame],
    fitted: Mapping[str, Fitted],
    aic: bool,
) -> Iterator[str]:
    for name, points in pointwise.items():
        if not table.loc[name, "converged"]:
            yield f"'{name}' has not converged. It has no rank or weight, and its LOO may be wrong."
        if count := points["refitted"].sum():
            yield f"For '{name}', importance sampling failed on {count}, which were refitted."
        if count := points["unreliable"].sum():
            yield (
                f"For '{name}', importance sampling failed on {count} (Pareto k is too high), "
                "which were not refitted, so its LOO and WAIC may be too good. Raise `refit`, "
                "or use cross-validation."
            )
    if weighted := [k for k, own in fitted.items() if any(s.weight != 1 for s in own.series)]:
        yield f"The data of {listing(weighted)} have weights. LOO and WAIC score them unweighted."
    kinds = {
        any(t.observation and t.observation.family.discrete for t in own.built.targets)
        for own in fitted.values()
        if own.built and own.built.targets
    }
    if len(kinds) > 1:
        yield "Probabilities of counts are set against densities, which is only roughly fair."
    if aic and (without := list(table.index[table["aic"].isna()])):
        yield f"There is no AIC for {listing(without)}: no maximum of the likelihood was found."
