"""Time Scanorama, scGen and scVI on a simulated study, and score the workflows that follow them.

    python benchmarks/networks.py correct STUDY OUT scVI --recipe paper --seed 1
    python benchmarks/networks.py score STUDY OUT

The two commands are apart so that the first can run on a machine with a GPU. To keep a network off the GPU,
set CUDA_VISIBLE_DEVICES to nothing.
"""

import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

from scverdict.catalog.workflows import BUILT_IN
from scverdict.core.kernel import use_threads
from scverdict.core.observations import Observations
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.run.observe import normalised, observe
from scverdict.score.truth import Calls, fdp, paupr
from scverdict.study.prepare import prepare

WORKFLOWS = {
    method: [row for row in BUILT_IN if row.correction and row.correction.name == method]
    for method in ("Scanorama", "scGen", "scVI")
}
FOLDER = click.Path(file_okay=False, path_type=Path)


def observed(study: Path, method: str, recipe: str, seed: int) -> tuple[Observations, np.ndarray]:
    """What the correction is given, and the true effects of those genes."""
    design = {"condition": "group", "reference": "control", "batch": "batch"}
    comparison = prepare(study, Options.parse({**design, "recipe": recipe, "seed": seed}))[1][0]
    workflow = WORKFLOWS[method][0]
    observations = normalised(observe(comparison, workflow), workflow)
    truth = pd.read_csv(study / "genes.tsv", sep="\t")["true_log2fc"].to_numpy()
    return observations, truth[comparison.gene_rows]


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("study", type=FOLDER)
@click.argument("out", type=FOLDER)
@click.argument("method", type=click.Choice(list(WORKFLOWS)))
@click.option("--recipe", type=click.Choice(list(RECIPES)), default="paper")
@click.option("--seed", default=0)
def correct(study: Path, out: Path, method: str, recipe: str, seed: int) -> None:
    """Write one corrected matrix, and print the time that it took, with the library's import."""
    observations, _ = observed(study, method, recipe, seed)
    step = WORKFLOWS[method][0].correction
    assert step is not None
    start = time.perf_counter()
    with use_threads(1):
        correction = step.load()(observations, RECIPES[recipe])
    print(f"{method} {recipe} seed {seed}: {time.perf_counter() - start:.1f} s", *correction.notes, sep="; ")
    out.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(out / f"{method}_{recipe}_{seed}", values=np.asarray(correction.values, np.float32))


@main.command()
@click.argument("study", type=FOLDER)
@click.argument("out", type=FOLDER)
def score(study: Path, out: Path) -> None:
    """Test every matrix in OUT, and print pAUPR and the false discovery proportion."""
    print("workflow\trecipe\tseed\tpaupr\tfdp")
    for path in sorted(out.glob("*.npz")):
        method, recipe, seed = path.stem.split("_")
        observations, truth = observed(study, method, recipe, int(seed))
        observations = replace(observations, corrected=np.asfortranarray(np.load(path)["values"]))
        for workflow in WORKFLOWS[method]:
            estimates = workflow.test.load()(observations, RECIPES[recipe])
            calls = Calls.of(estimates.effect, estimates.log10_pvalue)
            print(f"{workflow.name}\t{recipe}\t{seed}\t{paupr(calls, truth):.3f}\t{fdp(calls, truth):.3f}")


if __name__ == "__main__":
    main()
