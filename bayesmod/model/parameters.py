"""Turn a model's priors into PyMC variables."""

from collections.abc import Mapping

import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayesmod.arrays import Tensor
from bayesmod.errors import located
from bayesmod.model.expression import Expression, reference
from bayesmod.model.meaning import Namespace
from bayesmod.model.model import Model
from bayesmod.model.naming import prior_order, variable_name
from bayesmod.model.priors.base import KINDS, Argument, Prior, parameter_names
from bayesmod.model.scope import Run, Scope


def scope_without_rows(names: Namespace, parameters: Mapping[str, Tensor]) -> Scope:
    """For expressions of parameters alone."""
    return Scope([Run(names, pd.DataFrame(index=[0]))], parameters)


def create_parameters(model: Model) -> dict[str, Tensor]:
    """Add the priors to the PyMC model in context. A parameter with only a start is flat."""
    created: dict[str, Tensor] = {}
    scope = scope_without_rows(Namespace(model), created)

    def tensor(argument: Argument) -> Tensor:
        if isinstance(argument, Expression):
            return scope.evaluate(argument).tensor
        return pt.stack([tensor(item) for item in argument])

    for key in prior_order(model):
        prior, names = model.all_priors[key], parameter_names(key)
        assert isinstance(prior, Prior)
        with located(f"priors.{key}"):
            arguments = {name: tensor(value) for name, value in prior.arguments.items()}
            variables = KINDS[prior.kind].create(list(map(variable_name, names)), arguments)
        created.update(zip(names, variables, strict=True))
    return {
        name: created[name] if name in created else pm.Flat(variable_name(name))
        for name in model.parameters
    }


def create_derived(model: Model, parameters: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Add the definitions that depend on parameters alone, to be stored with each draw."""
    scope = scope_without_rows(Namespace(model), parameters)
    derived = {}
    for name in model.definitions:
        if not scope.runs[0].names.needs_rows(reference(name)):
            field = scope.evaluate(reference(name))
            if not field.is_data:
                derived[name] = pm.Deterministic(variable_name(name), field.tensor)
    return derived
