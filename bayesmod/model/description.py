"""A model in words, as `print(model)` and the report show it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bayesmod.model.priors.base import Prior, parameter_names

if TYPE_CHECKING:
    from bayesmod.model.model import Model


def describe(model: Model) -> str:
    sections = {
        type(model.process).__name__: model.process.describe(),
        "Definitions": [f"{name} = {value}" for name, value in model.definitions.items()],
        "Observations": [line for name in model.datasets for line in _dataset(model, name)],
        "Priors": _priors(model),
    }
    return "\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)


def _assignments(table: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in table.items())


def _dataset(model: Model, name: str) -> list[str]:
    dataset = model.datasets[name]
    lines = [
        f"{item.column} ~ {item.family_name}"
        f"({', '.join(filter(None, [str(model.output_of(item)), _assignments(item.arguments)]))})"
        for item in model.observed(name)
    ]
    lines += ["at steady state"] if dataset.steady_state else []
    lines += [f"with {_assignments(dataset.set)}"] if dataset.set else []
    lines += [f"summed over a run with {_assignments(run)}" for run in dataset.sum_over]
    return lines if len(model.datasets) == 1 else [f"{name}:", *(f"  {line}" for line in lines)]


def _priors(model: Model) -> list[str]:
    priors = {key: prior for key, prior in model.all_priors.items() if isinstance(prior, Prior)}
    lines = [
        f"{key} ~ {prior}{'' if key in model.priors else '  (default)'}"
        for key, prior in priors.items()
    ]
    covered = {name for key in priors for name in parameter_names(key)}
    for name in model.parameters:
        if name not in covered:
            start = model.start.get(name)
            default = f"{name} ~ a weak default, scaled to the data"
            lines.append(default if start is None else f"{name} has no prior; starts at {start:g}")
    fixed = {name: f"{value:g}" for name, value in model.fixed.items()}
    return [*lines, f"fixed: {_assignments(fixed)}"] if fixed else lines
