import numpy as np
import pymc as pm
import pytest
from decay_case import TABLE, model_of

import bayesmod as bm


def test_the_vague_priors_of_bugs_are_sampled():
    with pm.Model() as model:
        pm.Poisson("counts", pm.Gamma("rate", 0.001, 0.001), observed=[3, 5, 4, 8])
    fit = bm.sample(model, seed=1, progress=False)
    assert fit.converged
    assert abs(fit.summary().loc["rate", "mean"] - 5) < 4 * np.sqrt(20) / 4 / np.sqrt(400)


def test_an_angle_has_one_peak():
    with pm.Model() as model:
        pm.VonMises("phase", 0, 0.5)
    fit = bm.sample(model, seed=1, progress=False)
    assert fit.converged and abs(fit.posterior["phase"]).max() <= np.pi


def test_a_value_with_no_gradient_is_explained_and_de_samples_it():
    model = model_of(bm.Curve("10 / (1 + (a / t)^(-k))"))
    with pytest.raises(bm.InputError, match="a value but no gradient"):
        bm.sample(model, TABLE, seed=1, progress=False)
    assert bm.sample(model, TABLE, method="de", seed=1, progress=False).converged
