"""The usual effects of temperature and moisture on decay, as expressions."""

from collections.abc import Sequence

from bayesmod.errors import located, require_known, require_type

__all__ = ["MODIFIERS"]

#: `T` is in deg C, `prec` and `pet` in one unit, and `moisture` is a share of saturation.
MODIFIERS = {
    "q10": "Q10^((T - 10) / 10)",
    # The activation energy is in kJ a mole. This and the next are 1 at 10 deg C.
    "arrhenius": "exp(activation_energy / 0.008314462618 * (1 / 283.15 - 1 / (T + 273.15)))",
    # Lloyd and Taylor (1994), doi:10.2307/2389824.
    "lloyd_taylor": "exp(308.56 * (1 / 56.02 - 1 / max(T + 46.02, 0.01)))",
    "rothc_temperature": "(T >= -5) * 47.91 / (1 + exp(106.06 / (max(T, -5) + 18.27)))",
    "rothc_temperature_soilr": "47.9 / (1 + exp(106 / max(T + 18.3, 0.2)))",
    "century_temperature": "(max(45 - T, 0) / 10)^0.2"
    " * exp(0.2 / 2.63 * (1 - (max(45 - T, 0) / 10)^2.63))",
    # `deficit` and `max_deficit` are negative, in mm.
    "rothc_moisture": "min(1, 0.2 + 0.8 * (max_deficit - deficit) / (0.556 * max_deficit))",
    "century_moisture": "1 / (1 + 30 * exp(-8.5 * prec / pet))",
    # Moyano et al. (2013), doi:10.1016/j.soilbio.2013.01.002.
    "moyano_moisture": "max(0, 3.11 * moisture - 2.42 * moisture^2)",
}
_PRIORS = {
    "q10": {"Q10": "LogNormal(log(2), 0.3)"},
    "arrhenius": {"activation_energy": "LogNormal(log(50), 0.4)"},
}

type Modifiers = str | Sequence[str]


def modified(modifiers: Modifiers) -> tuple[dict[str, str], dict[str, str]]:
    """The definitions that make `xi` the product of some modifiers, and the priors they need."""
    names = [modifiers] if isinstance(modifiers, str) else modifiers
    with located("modifiers"):
        for name in require_type(names, Sequence, "a list of names"):
            require_known([require_type(name, str, "a name in quotes")], MODIFIERS, "modifier")
    define = {f"f_{name}": MODIFIERS[name] for name in names}
    priors = {key: prior for name in names for key, prior in _PRIORS.get(name, {}).items()}
    return {**define, "xi": " * ".join(define) or "1"}, priors
