import pandas as pd
import pytest

import bayesmod as bm
from bayesmod.inference.density import Density


@pytest.mark.parametrize(
    ("prior", "bounds"),
    [
        ("HalfNormal(5, upper=10)", (0, 10)),
        ("Exponential(1, upper=0.5)", (0, 0.5)),
        ("Beta(2, 2, lower=0.1)", (0.1, 1)),
        ("Pareto(2, 3, upper=9)", (3, 9)),
    ],
)
def test_a_prior_cut_on_one_side_keeps_its_own_bound_on_the_other(prior, bounds):
    model = bm.Model(bm.Curve("k"), bm.observe("y", sd=1), priors={"k": prior})
    density = Density(model.build(pd.DataFrame({"y": [1.0]})))
    assert (density.lower[0], density.upper[0]) == bounds
    assert bounds[0] < density.central_point[0] < bounds[1]
