"""Time the nine-model table of the sea lion pups against one model, each as a whole process.

BAYESMOD_DATA=... python benchmarks/time_mle.py
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

FOLDER = Path(os.environ["BAYESMOD_DATA"]) / "regression"
REPEATS = 3
READ = "import sys, bayesmod as bm; pups = bm.read_table(sys.argv[1]); "
PROGRAMS = {
    "One model": READ + "print(bm.mle(bm.regression(sys.argv[2]), pups))",
    "The nine-model table": READ + "print(bm.select(sys.argv[2:], pups))",
}


def seconds(program, formulas):
    command = [sys.executable, "-c", program, FOLDER / "sea_lion_pups.csv", *formulas]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    rows = json.loads((FOLDER / "expected.json").read_text())["pups_model_table"]
    formulas = [row["formula"] for row in rows]
    runs = [[seconds(program, formulas) for program in PROGRAMS.values()] for _ in range(REPEATS)]
    medians = [median(times) for times in zip(*runs, strict=True)]
    print("| Whole process | Seconds | Ratio |\n|---|---|---|")
    for name, taken in zip(PROGRAMS, medians, strict=True):
        print(f"| {name} | {taken:.2f} | {taken / medians[0]:.2f} |")


if __name__ == "__main__":
    main()
