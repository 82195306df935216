"""Write site.csv: the LIDET site with the most test rows, none of which the global fit has seen."""

import sys
from pathlib import Path

import bayesmod as bm

rows = bm.read_table(bm.datasets.fetch("yasso", "lidet/test_data_lidet.csv"))
# The table names no sites, but each has its own climate.
site = max((part for _, part in rows.groupby(["prec", "T_01"])), key=len)
folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
site.to_csv(folder / "site.csv", index=False)
