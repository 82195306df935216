"""What proposals learn from: how often they are accepted, and where the chain has been."""

import math

import numpy as np

from bayesmod.arrays import Floats


class StepSize:
    """A factor that grows after likely moves and shrinks after unlikely ones (Robbins-Monro)."""

    def __init__(self, dimensions: int) -> None:
        # The best acceptance rate is 0.44 in one dimension, and falls to 0.234 in many.
        self.target = 0.234 + 0.206 / dimensions
        self.factor = 1.0
        self.updates = 0

    def tune(self, probability: float) -> None:
        self.updates += 1
        self.factor *= math.exp((probability - self.target) / math.sqrt(1 + self.updates / 10))


class Archive:
    """Every `stride`th point of a chain. When it is full, it drops every other one."""

    def __init__(self, first: Floats, stride: int) -> None:
        self.points = np.array(first, dtype=float)
        self.capacity = max(2000, 4 * len(first))
        self.stride = stride
        self.offered = 0

    def offer(self, point: Floats) -> None:
        self.offered += 1
        if self.offered % self.stride == 0:
            if len(self.points) == self.capacity:
                self.points, self.stride = self.points[::2], 2 * self.stride
            self.points = np.concatenate([self.points, point[None]])

    @property
    def recent(self) -> Floats:
        """The later half, which forgets where the chain began."""
        return self.points[len(self.points) // 2 :]
