"""A bucket model of soil water. Its arguments are the study's parameters and columns."""

from collections.abc import Iterable


def soil_water(capacity: float, drainage: float, rain: Iterable[float]) -> list[float]:
    """The water stored at the end of each day, in mm: one value for each row of the table."""
    stored, days = 30.0, []
    for amount in rain:
        stored = min(capacity, stored + amount) * (1 - drainage)
        days.append(stored)
    return days
