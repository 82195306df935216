"""The report of one fit."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm

from bayesmod.arrays import Floats
from bayesmod.inference.fit import Fit
from bayesmod.inference.posterior import labelled, stacked
from bayesmod.inference.summary import flatten, format_table
from bayesmod.inference.verdict import unmixed
from bayesmod.kernels.interpret import evaluate
from bayesmod.model.build import Built, build
from bayesmod.model.model import Model
from bayesmod.plots.agreement import predicted_against_observed
from bayesmod.plots.draws import prior_and_posterior, traces
from bayesmod.report.page import Section, write_page

MOST_PANELS = 40
_PRIOR_DRAWS, _PREDICTION_DRAWS = 8000, 200


def write_report(fit: Fit, path: str | Path, title: str = "Calibration report") -> None:
    """Write one HTML file with the verdict, the model, the estimates and their pictures."""
    write_page(Path(path), "fit.html", title=title, verdict=fit.verdict, sections=[*_sections(fit)])


def _sections(fit: Fit) -> Iterator[Section]:
    calibrated, summary = fit.verdict.converged is not None, fit.summary()
    yield Section("Model and priors", "What was assumed.", text=fit.description)
    yield Section(
        "Estimates",
        "q05 to q95 is a 90% interval. R-hat should be at most 1.01, and each ESS at least 400.",
        table=format_table(summary),
        flagged=set(unmixed(summary).index) if calibrated and not fit.converged else (),
    )
    if not calibrated:
        return
    built = None
    if isinstance(fit.model, Model):
        built = build(fit.model, fit.data)
    elif isinstance(fit.model, pm.Model):
        built = Built.of_pymc(fit.model)
    everything = flatten(fit.posterior, fit.names)
    chains = dict(islice(everything.items(), MOST_PANELS))
    cut = f" The first {MOST_PANELS} are shown." if len(everything) > MOST_PANELS else ""
    yield Section(
        "Prior and posterior",
        "The prior is grey and the posterior blue. Where they match, the data said little." + cut,
        sentences=[] if built else ["The priors need the model's Python, which is not stored."],
        figure=prior_and_posterior(_prior_draws(built) if built else {}, chains),
    )
    yield Section(
        "Traces",
        "Each colour is a chain. Chains that agree look like one band, with no trend." + cut,
        figure=traces(chains),
    )
    if built and built.targets:
        yield _agreement(fit, built)


def _prior_draws(built: Built) -> dict[str, Floats]:
    variables = {**built.parameters, **built.derived}
    try:
        values = evaluate([*variables.values()], {}, _PRIOR_DRAWS, np.random.default_rng(0))
    except NotImplementedError:  # A flat prior has no draws.
        return {}
    arrays = {item.name: value for item, value in zip(variables.values(), values, strict=True)}
    return flatten(labelled(built.pymc, arrays, 1), variables)


def _agreement(fit: Fit, built: Built) -> Section:
    given = stacked(fit.posterior, built.parameters)
    total = fit.posterior.sizes["chain"] * fit.posterior.sizes["draw"]
    chosen = np.arange(0, total, max(1, total // _PREDICTION_DRAWS))
    given = {variable: values[chosen] for variable, values in given.items()}
    expected = evaluate([target.expected for target in built.targets], given, len(chosen))
    datasets = {target.dataset for target in built.targets}
    pairs, scores = {}, {}
    for target, draws in zip(built.targets, expected, strict=True):
        assert target.values is not None
        name = target.column if len(datasets) == 1 else f"{target.dataset}: {target.column}"
        pairs[name] = draws.mean(axis=0), target.values
        errors = pairs[name][0] - target.values
        scores[name] = [len(errors), f"{np.sqrt(np.mean(errors**2)):.4g}", f"{errors.mean():.3g}"]
    table = pd.DataFrame.from_dict(scores, orient="index", columns=["rows", "RMSE", "bias"])
    return Section(
        "Predicted against observed",
        "The posterior mean for each training row. A good model scatters evenly about the line.",
        table=table.rename_axis("observed"),
        figure=predicted_against_observed(pairs),
    )
