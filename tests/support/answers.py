"""The answers beyond genes, without the audition that `analyze` would run first."""

import anndata
import numpy as np
import pandas as pd

from scverdict import catalog
from scverdict.infer.answers import answer
from scverdict.infer.subtype_sums import sum_subtypes
from scverdict.jobs.testing import settings_of
from scverdict.options import Options
from scverdict.run.genes import GeneTable
from scverdict.run.study import run_study
from scverdict.score.outside import read_outside
from scverdict.study.prepare import prepare
from scverdict.verdict.answer_checks import checked
from scverdict.verdict.flags import flagged_block, flags_of


def answered(data, check=False, **given):
    """The `Answers`, with genes.tsv among their tables."""
    options = Options.parse(given)
    study, comparisons = prepare(data, options)
    workflows = catalog.select([catalog.DEFAULT, catalog.FAMILIAR])
    results = run_study(study, comparisons, workflows, settings_of(options, study))
    genes = GeneTable(results, catalog.DEFAULT)
    answers = answer(results, genes.called, sum_subtypes(comparisons), read_outside(options).gene_sets)
    answers = checked(answers, results) if check else answers
    assert not (failed := [note for note in answers.notes if note.kind == "failed"]), failed
    answers.tables["genes"] = pd.concat(
        [flagged_block(genes, *own) for own in enumerate(flags_of(genes, answers.shifts))], ignore_index=True
    )
    return answers


def joined(**types):
    """One study of several, each as a cell type."""
    return anndata.concat(types, label="cell_type", index_unique="-")


def write_sets(folder, **sets):
    lines = (
        "\t".join([name, "", *(f"g{gene:03}" for gene in np.ravel(genes))]) for name, genes in sets.items()
    )
    (folder / "sets.gmt").write_text("\n".join(lines))
    return folder / "sets.gmt"
