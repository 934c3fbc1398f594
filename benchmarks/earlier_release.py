"""The papers' workflows, and the time of `test`, beside an earlier release.

    python benchmarks/earlier_release.py EARLIER_SRC SHARED [STUDY ...]

EARLIER_SRC is the src/ of that release's checkout, and SHARED the folder of reference data.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import scverdict
from scverdict.catalog import all_workflows

_PAPERS = [name for name, row in all_workflows().items() if row.source != "scverdict"]
_PAPERS = [name for name in _PAPERS if not any(step.needs for step in all_workflows()[name].steps)]
_QUICK = [
    name for name in _PAPERS if name.startswith(("Pseudobulk", "Raw", "MAST", "limmatrend", "LogN", "Combat"))
]
_TYPES = {"condition": "group", "donor": "donor", "cell_type": "cell_type"}
STUDIES: dict[str, dict[str, Any]] = {
    "reference/small_4b": {"condition": "group", "batch": "batch", "recipe": "paper", "workflow": _PAPERS},
    "data/kang_small": _TYPES | {"workflow": _QUICK},
    "data/pig_airway_cf": _TYPES | {"workflow": _QUICK},
    "data/combat_covid": {"condition": "group", "donor": "donor", "workflow": _QUICK},
    "data/velmeshev_asd": _TYPES | {"batch": "batch", "workflow": _QUICK[:8]},
}
#: Prints the table, and the best CPU time of the default test on one thread.
_RUN = """
import logging, pickle, sys, time, scverdict
logging.disable()
data, options = pickle.load(sys.stdin.buffer)
table, times = scverdict.test(data, **options), []
for _ in range(4):
    start = time.process_time()
    scverdict.test(data, **options | {"workflow": "Mixed", "threads": 1})
    times.append(time.process_time() - start)
pickle.dump((table, min(times)), sys.stdout.buffer)
"""


def run(source: Path, data: Path, options: dict[str, Any]) -> tuple[pd.DataFrame, float]:
    environment = os.environ | {"PYTHONPATH": str(source)}
    given = pickle.dumps((data, options))
    done = subprocess.run(
        [sys.executable, "-c", _RUN], input=given, env=environment, stdout=subprocess.PIPE, check=True
    )
    table, seconds = pickle.loads(done.stdout)
    return table.set_index(["workflow", "cell_type", "contrast", "gene"]).sort_index(), seconds


@click.command(help=__doc__)
@click.argument("earlier", type=click.Path(exists=True, path_type=Path))
@click.argument("shared", type=click.Path(exists=True, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(STUDIES)))
def main(earlier: Path, shared: Path, names: tuple[str, ...]) -> None:
    for name in names or STUDIES:
        reference = min(pd.read_csv(shared / name / "cells.tsv", sep="\t")["group"].dropna())
        sources = earlier, Path(scverdict.__file__).parents[1]
        (before, then), (after, now) = (
            run(one, shared / name, STUDIES[name] | {"reference": reference}) for one in sources
        )
        first, second = (table[["effect", "log10_pvalue"]] for table in (before, after.reindex(before.index)))
        gap = ((first - second).abs() / (1 + first.abs())).mask(first.isna() != second.isna(), np.inf)
        gap = gap.max(axis=1).groupby("workflow").max().dropna()
        agree = (gap <= 1e-6).sum()
        differing = ", ".join(f"{workflow} {size:.1g}" for workflow, size in gap[gap > 1e-6].items())
        click.echo(f"{name}: test {then:.2f} s -> {now:.2f} s. {agree} of {len(gap)} agree. {differing}")


if __name__ == "__main__":
    main()
