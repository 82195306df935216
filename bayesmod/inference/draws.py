"""What every sampler returns."""

from dataclasses import dataclass

import numpy as np

from bayesmod.arrays import Array, Floats


@dataclass(frozen=True)
class Draws:
    """`points` is (chain, draw, coordinate), and each statistic (chain, draw).

    `rejections` counts the evaluations at which the model gave no number.
    """

    points: Floats
    statistics: dict[str, Array]
    rejections: int = 0

    def __len__(self) -> int:
        return self.points.shape[1]

    def __add__(self, later: "Draws") -> "Draws":
        statistics = {
            name: np.concatenate([values, later.statistics[name]], axis=1)
            for name, values in self.statistics.items()
        }
        points = np.concatenate([self.points, later.points], axis=1)
        return Draws(points, statistics, self.rejections + later.rejections)

    @property
    def pooled(self) -> Floats:
        return self.points.reshape(-1, self.points.shape[-1])

    @property
    def divergent_share(self) -> float:
        return float(np.mean(self.statistics.get("diverging", 0)))
