"""What every pool model of the library accepts, beside its own options."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from bayesmod.library.registry import library_model
from bayesmod.model.model import Model
from bayesmod.model.processes.pools import Pools

_EQUATIONS = ("pools", "transfers", "define", "source")
_SETTINGS = [key for key in Pools.spec_keys if key not in _EQUATIONS]


def pools_model(declare: Callable[..., Model]) -> Callable[..., Model]:
    """Let a model also take the settings of `Pools`, such as `drivers` and `spin_up`.

    Any further arguments are those of `Model.replace`.
    """
    own = inspect.signature(declare).parameters

    @wraps(declare)
    def create(*arguments: Any, **options: Any) -> Model:
        model = declare(*arguments, **{key: options.pop(key) for key in own if key in options})
        if settings := {key: options.pop(key) for key in _SETTINGS if key in options}:
            assert isinstance(model.process, Pools)
            options["process"] = model.process.replace(**settings)
        options["columns"] = {**model.columns, **options.get("columns", {})}
        return model.replace(**options)

    parameter = inspect.Parameter
    settings = [parameter(key, parameter.KEYWORD_ONLY, default=None) for key in _SETTINGS]
    changes = parameter("changes", parameter.VAR_KEYWORD)
    vars(create)["__signature__"] = inspect.Signature([*own.values(), *settings, changes])
    return library_model(create)


def given_stocks(pools: Iterable[str]) -> dict[str, str]:
    return {pool: f"{pool}_init" for pool in pools}


def around(values: dict[str, float], names: Iterable[str], spread: float = 0.5) -> dict[str, str]:
    """Lognormal priors whose medians are the published values."""
    return {name: f"LogNormal(log({values[name]}), {spread})" for name in names}
