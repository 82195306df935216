"""What every causal test returns."""

import textwrap
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from bayesmod.errors import listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.05
# For each method: its title, its statistic, and what a small p-value shows.
METHODS = {
    "granger": ("Granger test", "F", "the past of {cause} improves forecasts of {effect}"),
    "te": ("Transfer entropy", "bits", "the past of {cause} holds information on {effect}"),
    "ccm": ("Convergent cross mapping", "skill", "the history of {effect} recovers {cause}"),
}


@dataclass(frozen=True)
class Result:
    """One test of one direction.

    `settings` holds what was given or chosen, `details` the method's other figures, `curves` what
    `plot` draws, and `removed` what was not allowed to count as a cause.
    """

    method: str
    cause: str
    effect: str
    statistic: float
    p_value: float
    n: int
    settings: dict[str, Any]
    details: dict[str, Any]
    removed: tuple[str, ...]
    curves: dict[str, list[float]] = field(repr=False)
    given: tuple[str, ...] = ()
    remark: str = ""

    @property
    def significant(self) -> bool:
        return self.p_value <= LEVEL

    @property
    def verdict(self) -> str:
        """What was shown and what was not, in words."""
        claim = f"{self.cause} drives {self.effect}"
        given = f", given {listing(self.given)}" if self.given else ""
        p_value = "p < 1e-300" if self.p_value < 1e-300 else f"p = {self.p_value:.2g}"
        if self.significant:
            finding = METHODS[self.method][2].format(cause=self.cause, effect=self.effect)
            finding += f", though {self.remark}" if self.remark else ""
            text = (
                f"Evidence that {claim}{given}: {finding} ({p_value}). This does not show a "
                "mechanism, nor rule out a common driver that was left out."
            )
        else:
            reason = f": {self.remark}" if self.remark else ""
            text = (
                f"No evidence that {claim}{given}{reason} ({p_value}). This does not show that "
                "there is no effect: it may be weak, or act within one time step."
            )
        if self.settings["raw"]:
            text += " The test is raw, so a shared season or trend counts as a cause."
        return text

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"significant": self.significant, "verdict": self.verdict}

    def plot(self) -> "Figure":
        from bayesmod.plots.causal import plot_test

        title = f"{self.cause} → {self.effect}: p = {self.p_value:.2g}"
        return plot_test(self.method, title, self.statistic, self.curves)

    def __str__(self) -> str:
        title, statistic, _ = METHODS[self.method]
        lines = [
            f"{title}: {self.cause} -> {self.effect}",
            f"{statistic} = {self.statistic:.4g}, p = {self.p_value:.3g}, n = {self.n}",
            f"Details: {_pairs(self.details)}",
            f"Settings: {_pairs(self.settings)}",
            f"Removed: {listing(self.removed) or 'nothing'}",
            self.verdict,
        ]
        return "\n".join(textwrap.fill(line, 100) for line in lines)

    __repr__ = __str__


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} = {value:.3g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in values.items()
    )
