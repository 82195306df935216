"""Noise families: how an observed value scatters around the model's output."""

from bayesmod.discovery import import_modules
from bayesmod.model.families.base import FAMILIES, Family, FamilyArgument, find_family

__all__ = ["FAMILIES", "Family", "FamilyArgument", "find_family"]

import_modules(__name__)
