"""Preranked gene set enrichment (Subramanian 2005) through gseapy, as the papers' benchmarks run it.

Its null takes genes as independent, so it is no test of a pathway across donors.
"""

import numpy as np
import pandas as pd

from scverdict.core.kernel import thread_count
from scverdict.score.similarity import signed_evidence
from scverdict.score.truth import Calls

SMALLEST_SET, LARGEST_SET = 15, 500
_PERMUTATIONS = 1000
COLUMNS = ["gene_set", "genes", "enrichment", "normalised_enrichment", "pvalue", "qvalue", "leading_genes"]


def enrichment(calls: Calls, names: pd.Index, sets: dict[str, list[str]], seed: int) -> pd.DataFrame:
    """One row per set with 15 to 500 of these genes, the strongest first.

    Genes score -log2 p, capped near p = 1e-5, with the effect's sign. The p-value comes from 1,000 random
    sets, so it is never below 0.001, and the q-value is GSEA's own.
    """
    import gseapy

    evidence = signed_evidence(calls, 1e-5)
    # The cap ties the strongest genes. Their p-values order them, and chance orders what is still tied.
    chance = np.random.default_rng(seed).random(len(names))
    order = np.lexsort((chance, calls.effect, -np.sign(calls.effect) * calls.log10_pvalue))
    ranking = pd.Series(evidence[order] + 1e-9 * np.linspace(-1, 1, len(order)), names[order])
    ranking = ranking.sort_values(key=abs, ascending=False).groupby(level=0).first()  # one per name
    # gseapy gets codes, since it reads meaning into the case and punctuation of names.
    code = {name: f"G{number}" for number, name in enumerate(ranking.index)}
    members = [sorted({code[gene] for gene in genes if gene in code}) for genes in sets.values()]
    largest = min(LARGEST_SET, len(code) - 1)
    coded = {
        str(number): genes for number, genes in enumerate(members) if SMALLEST_SET <= len(genes) <= largest
    }
    if not coded or not evidence.any():
        return pd.DataFrame(columns=COLUMNS)
    found = gseapy.prerank(
        ranking.rename(code).sort_values(ascending=False),
        coded,
        min_size=SMALLEST_SET,
        max_size=LARGEST_SET,
        permutation_num=_PERMUTATIONS,
        threads=thread_count(),
        seed=seed % 2**32,
    ).res2d
    set_names, name_of = list(sets), dict(zip(code.values(), code, strict=True))
    pvalue = found["NOM p-val"].astype(float).clip(lower=1 / _PERMUTATIONS)
    columns = (
        [set_names[int(term)] for term in found["Term"]],
        [len(coded[term]) for term in found["Term"]],
        found["ES"].astype(float),
        found["NES"].astype(float),
        pvalue,
        found["FDR q-val"].astype(float).clip(lower=1 / _PERMUTATIONS),
        [" ".join(name_of[gene] for gene in genes.split(";") if gene) for genes in found["Lead_genes"]],
    )
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    return table.sort_values("normalised_enrichment", key=abs, ascending=False, ignore_index=True)
