"""The models that a study can name as `library = "..."`."""

from collections.abc import Callable

from bayesmod.model.model import Model

MODELS: dict[str, Callable[..., Model]] = {}


def library_model[F: Callable[..., Model]](function: F) -> F:
    """Its named arguments become keys under [model] in a study."""
    MODELS[function.__name__] = function
    return function
