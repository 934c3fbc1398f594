"""Every difference between the usual way to run a method and the way of the papers."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `standard` recipe."""

    name: str = "standard"
    gene_filter: Literal["sums", "pooled cells", "none"] = "sums"
    #: Some methods treat the first batch specially. It is the largest sample's, unless batches go by name.
    batches_by_name: bool = False
    #: Empirical Bayes steps of edgeR and limma-trend resist outlying variances.
    robust: bool = False
    deseq2_pseudocount: int = 0
    #: Cell-level size factors; sums always start from the median of ratios.
    deseq2_size_factors: Literal["poscounts", "ratio"] = "poscounts"
    deseq2_shrinks_effect: bool = False
    #: q-values come from DESeq2's independent filtering instead of plain Benjamini-Hochberg.
    deseq2_adjusts_itself: bool = False
    mast_detection_rate: bool = True
    mast_on_counts: bool = False
    #: Without size factors and dispersions, monocle is a Poisson test.
    monocle_normalises: bool = True
    #: Anchor integration, where the paper runs SCTransform alone.
    seurat_integrates: bool = True
    #: scGen and scMerge get the condition as their cell labels.
    corrections_see_groups: bool = False
    #: scMerge's controls are the most stable genes, where the paper's are arbitrary.
    scmerge_stable_controls: bool = True
    #: scVI and ZW_BEC take the batch out of their output, and scVI's is logged.
    outputs_drop_batch: bool = True
    networks_stop_early: bool = True
    #: The R engine's ZINB-WaVE seeks its dispersion within bounds; the package's own search can run off.
    zinb_bounded_search: bool = True
    #: Known genes are ranked among the called genes alone.
    ranks_called_only: bool = False


STANDARD = Recipe()
PAPER = Recipe(
    name="paper",
    gene_filter="pooled cells",
    batches_by_name=True,
    robust=True,
    deseq2_pseudocount=1,
    deseq2_size_factors="ratio",
    deseq2_shrinks_effect=True,
    mast_detection_rate=False,
    monocle_normalises=False,
    seurat_integrates=False,
    corrections_see_groups=True,
    scmerge_stable_controls=False,
    outputs_drop_batch=False,
    networks_stop_early=False,
    zinb_bounded_search=False,
    ranks_called_only=True,
)
LI = replace(
    PAPER,
    name="li2023",
    gene_filter="none",
    deseq2_pseudocount=0,
    deseq2_shrinks_effect=False,
    deseq2_adjusts_itself=True,
    mast_on_counts=True,
)
RECIPES = {recipe.name: recipe for recipe in (STANDARD, PAPER, LI)}
