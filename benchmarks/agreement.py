"""Every native workflow against the stored results and times of its R original, under the paper's recipe.

    python benchmarks/agreement.py REFERENCE [--retime]

REFERENCE is the folder of reference studies. Concordance is Lin's, of sign(effect) × -log10 p with p floored
at 1e-15, and the lowest over the three studies is shown. Times are CPU seconds on paper_2b, one thread, each
workflow alone with all its steps; like R's, they start from counts and a design that are ready in memory.
With --retime, a workflow whose R packages are installed is timed again through `--engine r`, and marked *.
"""

import logging
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from concordance import concordance, signed_log_p
from speed.clock import best_seconds

import scverdict
from scverdict.catalog import all_workflows
from scverdict.core.kernel import use_threads
from scverdict.options import Options
from scverdict.recipes import PAPER
from scverdict.run.execute import run_workflows
from scverdict.score.truth import Calls, paupr
from scverdict.study.prepare import prepare

STUDIES = ("small_4b", "lowdepth_2b", "paper_2b")
OPTIONS = {"condition": "group", "reference": "control", "batch": "batch", "recipe": "paper"}


def read(path: Path, index: str | list[str]) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", index_col=index)


@click.command(help=__doc__)
@click.argument("reference", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--retime", is_flag=True)
def main(reference: Path, retime: bool) -> None:
    logging.disable(logging.WARNING)
    rows = []
    truth = read(reference / "paper_2b/genes.tsv", "gene")["true_log2fc"]
    for name in STUDIES:
        theirs = read(reference / name / "results.tsv.gz", "gene")
        workflows = [one for one in theirs["workflow"].unique() if one in all_workflows()]
        ours = scverdict.test(reference / name, **OPTIONS, workflow=workflows).set_index("gene")
        for workflow in workflows:
            r = theirs[theirs["workflow"] == workflow]
            native = ours[ours["workflow"] == workflow].loc[r.index]
            finite = np.isfinite(r["effect"])
            row = {
                "workflow": workflow,
                "p-values": concordance(signed_log_p(native), signed_log_p(r)),
                "effects": concordance(native["effect"][finite].fillna(0), r["effect"][finite]),
            }
            if name == "paper_2b":
                calls = Calls.of(native["effect"].to_numpy(), native["log10_pvalue"].to_numpy())
                row["pAUPR"] = paupr(calls, truth[r.index].to_numpy())
            rows.append(row)
    table = pd.DataFrame(rows).groupby("workflow").min()
    table = table.loc[[name for name in all_workflows() if name in table.index]]
    table["published pAUPR"] = read(reference / "published/scores.tsv", ["scenario", "workflow"])["paupr"][
        "simul5"
    ]

    table["R seconds"] = read(reference / "paper_2b/timings.tsv", "workflow")["cpu_seconds"]
    comparison = prepare(reference / "paper_2b", Options.parse(OPTIONS))[1][0]
    retimed = {}
    with use_threads(1):
        for name in table["R seconds"].dropna().index:
            row = all_workflows()[name]
            table.loc[name, "seconds"] = best_seconds(partial(run_workflows, comparison, [row], PAPER))
            if retime and all(step.r_function for step in (row.test, row.correction, row.weights) if step):
                # A quick one runs twice, so that loading its packages is not timed.
                for _ in range(2 if table.loc[name, "R seconds"] < 5 else 1):
                    (outcome,) = run_workflows(comparison, [row], PAPER, "r")
                if outcome.status == "ok":
                    table.loc[name, "R seconds"], retimed[name] = outcome.cpu_seconds, f"{name} *"
    table = table.rename(index=retimed)
    table.loc["all"] = table[["R seconds", "seconds"]].sum()
    table["times faster"] = table["R seconds"] / table["seconds"]
    formats = [".5f", ".5f", ".2f", ".2f", ".4g", ".3g", ".0f"]
    click.echo(f"| workflow | {' | '.join(table)} |\n|---|{'--:|' * len(formats)}")
    for name, values in table.iterrows():
        cells = (
            "" if np.isnan(value) else format(value, form)
            for value, form in zip(values, formats, strict=True)
        )
        click.echo(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
