"""Effective draws a second, and for each model run, of samplers that need no gradient.

The data are simulated. Warm-up counts, and compiling does not. Ours is timed over the whole call
of `sample`, and the peers over their sampling loops alone.
"""

import logging
import time
from functools import partial

import arviz as az
import emcee
import numpy as np
import pandas as pd
import pymc as pm
from pymc.blocking import DictToArrayBijection
from pymc.pytensorf import join_nonshared_inputs
from scipy.optimize import minimize

import bayesmod as bm

CHAINS, WALKERS = 4, 32


def correlated():
    """Ten normals with sds from 0.3 to 3, and a correlation of 0.9 between neighbours."""
    with pm.Model() as model:
        sds, standard = np.geomspace(0.3, 3, 10), pm.Flat("x", shape=10)
        lags = abs(np.subtract.outer(range(10), range(10)))
        whiten = np.linalg.cholesky(np.linalg.inv(0.9**lags * np.outer(sds, sds)))
        pm.Potential("density", -(((standard - 1) @ whiten) ** 2).sum() / 2)
    return model


def pools():
    process = bm.Pools({"a": "k_a", "b": "k_b"}, transfers={"a -> b": "h"}, initial={"a": 100})
    priors = {"k_a": "between(0.3, 3)", "k_b": "between(0.005, 0.25)", "h": "between(0.05, 0.6)"}
    model = bm.Model(process, bm.observe("carbon", "lognormal", of="total"), priors=priors)
    design = pd.DataFrame({"time": np.repeat([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 10], 3)})
    truth = {"k_a": 1.1, "k_b": 0.06, "h": 0.3, "carbon_sigma": 0.04}
    return model.build(bm.simulate(model, design, truth, seed=1).data)


def ours(model, method):
    options = {"method": method, "seed": 1, "progress": False}
    bm.sample(model, max_draws=10, **options)
    started = time.perf_counter()
    fit = bm.sample(model, draws=8000, **options)
    seconds = time.perf_counter() - started
    return seconds, fit.summary()["ess_bulk"].min(), fit.idata.attrs["evaluations"]


def pymc_step(model, step, tune, draws):
    options = {"chains": CHAINS, "cores": 2, "random_seed": 1, "progressbar": False}
    with model:
        idata = pm.sample(
            draws, tune=tune, step=step(), compute_convergence_checks=False, **options
        )
    # pm.Metropolis updates one number at a time.
    per_draw = len(flat_start(model)) if step is pm.Metropolis else 1
    effective = min(float(values.min()) for values in az.ess(idata).data_vars.values())
    return idata.posterior.attrs["sampling_time"], effective, CHAINS * (tune + draws) * per_draw


def flat_start(model):
    return DictToArrayBijection.map(model.initial_point()).data


def ensemble(model, burn=1000, steps=4000):
    """On PyMC's compiled log density, from a small ball at the peak, as emcee's manual advises."""
    (graph,), vector = join_nonshared_inputs(
        model.initial_point(), [model.logp()], model.value_vars
    )
    log_density = pm.compile([vector], graph, trust_input=True)
    peak = minimize(lambda x: -log_density(x), flat_start(model), method="Nelder-Mead").x
    ball = peak + np.random.default_rng(1).normal(0, 0.01, (WALKERS, len(peak)))
    sampler = emcee.EnsembleSampler(WALKERS, len(peak), log_density)
    sampler.random_state = np.random.RandomState(1).get_state()
    started = time.perf_counter()
    sampler.run_mcmc(ball, burn + steps)
    seconds = time.perf_counter() - started
    memory = sampler.get_autocorr_time(discard=burn, tol=0).max()
    return seconds, WALKERS * steps / memory, WALKERS * (burn + steps)


def main():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    print("| Posterior | Sampler | Seconds | Least ESS | ESS a second | ESS for 1000 runs |")
    print("|---|---|--:|--:|--:|--:|")
    for name, model in {"Ten correlated": correlated(), "Two pools": pools()}.items():
        samplers = {
            "`metropolis`": partial(ours, model, "metropolis"),
            "`de`": partial(ours, model, "de"),
            "`pm.Metropolis`": partial(pymc_step, model, pm.Metropolis, 1000, 4000),
            "`pm.DEMetropolisZ`": partial(pymc_step, model, pm.DEMetropolisZ, 4000, 12_000),
            "emcee": partial(ensemble, model),
        }
        for sampler, measure in samplers.items():
            seconds, effective, runs = measure()
            figures = f"{seconds:.1f} | {effective:.0f} | {effective / seconds:.0f}"
            print(f"| {name} | {sampler} | {figures} | {1000 * effective / runs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
