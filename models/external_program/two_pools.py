"""A stand-in for a Fortran or C model: it reads a parameter file and writes a table.

Litter decays from a young pool, and a share h of what it loses passes to an old pool. The program
knows nothing of bayesmod, and steps through time by the classical Runge-Kutta method.
"""

import sys

STEPS_A_YEAR = 24

with open(sys.argv[1]) as file:  # noqa: PTH123
    settings = {name.strip(): float(value) for name, value in (line.split("=") for line in file)}
k_young, k_old, h = settings["k_young"], settings["k_old"], settings["h"]


def change(young, old):
    return -k_young * young, h * k_young * young - k_old * old


def step(young, old, dt=1 / STEPS_A_YEAR):
    a = change(young, old)
    b = change(young + dt / 2 * a[0], old + dt / 2 * a[1])
    c = change(young + dt / 2 * b[0], old + dt / 2 * b[1])
    d = change(young + dt * c[0], old + dt * c[1])
    young += dt / 6 * (a[0] + 2 * b[0] + 2 * c[0] + d[0])
    old += dt / 6 * (a[1] + 2 * b[1] + 2 * c[1] + d[1])
    return young, old


young, old = settings["litter"], 0.0
with open("stocks.txt", "w") as table:  # noqa: PTH123
    print("year young old", file=table)
    for count in range(int(settings["years"]) * STEPS_A_YEAR + 1):
        if count % (STEPS_A_YEAR // 4) == 0:
            print(f"{count / STEPS_A_YEAR:.2f} {young:.6e} {old:.6e}", file=table)
        young, old = step(young, old)
