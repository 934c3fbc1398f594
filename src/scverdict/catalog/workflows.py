"""The built-in workflows."""

from dataclasses import replace
from functools import partial

from scverdict.catalog import steps
from scverdict.catalog.records import Workflow

_nguyen = partial(Workflow, source="Nguyen 2023")
_li = partial(Workflow, source="Li 2023")

_ON_CELLS = (
    _nguyen("MAST", steps.MAST, normalisation=steps.LOG_N),
    _nguyen("DESeq2", steps.DESEQ2),
    _nguyen("edgeR", steps.EDGER),
    _nguyen("edgeR_DetRate", steps.EDGER, detection_rate=True),
    _nguyen("limmavoom", steps.VOOM),
    _nguyen("limmatrend", steps.TREND, normalisation=steps.LOG_CPM),
    _nguyen("ZW_edgeR", steps.WEIGHTED_EDGER, weights=steps.ZINB_WAVE),
    _nguyen("ZW_DESeq2", steps.DESEQ2, weights=steps.ZINB_WAVE),
)

_ON_SUMS = (
    _nguyen("Pseudobulk_DESeq2", steps.DESEQ2, input="sums"),
    _nguyen("Pseudobulk_edgeR", steps.EDGER, input="sums"),
    _nguyen("Pseudobulk_limmavoom", steps.VOOM, input="sums"),
    _nguyen("Pseudobulk_limmatrend", steps.TREND, input="sums", normalisation=steps.LOG_CPM),
)

_ON_CORRECTED = (
    _nguyen("Combat_Wilcox", steps.WILCOXON, normalisation=steps.MEDIAN_N, correction=steps.COMBAT),
    _nguyen("Combat_limmatrend", steps.TREND, normalisation=steps.MEDIAN_N, correction=steps.COMBAT),
    _nguyen("limma_BEC_Wilcox", steps.WILCOXON, normalisation=steps.LOG_N, correction=steps.LIMMA_BEC),
    _nguyen("MNN_Wilcox", steps.WILCOXON, normalisation=steps.LOG_N, correction=steps.MNN),
    _nguyen("MNN_limmatrend", steps.TREND, normalisation=steps.LOG_N, correction=steps.MNN),
    _nguyen("scMerge_Wilcox", steps.WILCOXON, normalisation=steps.LOG2_N, correction=steps.SCMERGE),
    _nguyen("scMerge_limmatrend", steps.TREND, normalisation=steps.LOG2_N, correction=steps.SCMERGE),
    _nguyen("Seurat_Wilcox", steps.WILCOXON, correction=steps.SEURAT),
    _nguyen("ZW_BEC_Wilcox", steps.WILCOXON, correction=steps.ZINB_WAVE),
    _nguyen("RISC_Wilcox", steps.WILCOXON, correction=steps.RISC),
    _nguyen("RISC_limmatrend", steps.TREND, correction=steps.RISC),
    _nguyen("RISC_QP", steps.QUASI_POISSON, correction=steps.RISC),
    _nguyen("Scanorama_Wilcox", steps.WILCOXON, normalisation=steps.LOG_N, correction=steps.SCANORAMA),
    _nguyen("Scanorama_limmatrend", steps.TREND, normalisation=steps.LOG_N, correction=steps.SCANORAMA),
    _nguyen("scGen_Wilcox", steps.WILCOXON, normalisation=steps.LOG_N, correction=steps.SCGEN),
    _nguyen("scGen_limmatrend", steps.TREND, normalisation=steps.LOG_N, correction=steps.SCGEN),
    _nguyen("scVI_Wilcox", steps.WILCOXON, correction=steps.SCVI),
    _nguyen("scVI_limmatrend", steps.TREND, correction=steps.SCVI),
)

_PER_BATCH = (
    _nguyen("DESeq2_wFisher", steps.DESEQ2, combination=steps.WFISHER),
    _nguyen("edgeR_wFisher", steps.EDGER, combination=steps.WFISHER),
    _nguyen("LogN_limmatrend_wFisher", steps.TREND, normalisation=steps.LOG_N, combination=steps.WFISHER),
    _nguyen("DESeq2_FEM", steps.DESEQ2, combination=steps.FEM),
    _nguyen("DESeq2_REM", steps.DESEQ2, combination=steps.REM),
    _nguyen("LogN_FEM", steps.HEDGES, normalisation=steps.LOG_N, combination=steps.FEM),
    _nguyen("LogN_REM", steps.HEDGES, normalisation=steps.LOG_N, combination=steps.REM),
)


def _adjusted(workflow: Workflow) -> Workflow:
    return replace(workflow, name=f"{workflow.name}_Cov", adjusted=True)


BUILT_IN = (
    Workflow("Mixed", steps.MIXED, input="summary", adjusted=True, source="scverdict"),
    *(
        replace(_adjusted(row), package_defaults=True, source="scverdict")
        for row in (*_ON_SUMS, Workflow("Pseudobulk_edgeR4", steps.EDGER4, input="sums"))
    ),
    *_ON_SUMS,
    _nguyen("Raw_Wilcox", steps.WILCOXON, normalisation=steps.LOG_N),
    *(variant for row in _ON_CELLS for variant in (row, _adjusted(row))),
    *_ON_CORRECTED,
    *_PER_BATCH,
    _li("DEsingle", steps.DESINGLE),
    _li("Linnorm", steps.LINNORM),
    _li("monocle", steps.MONOCLE),
)
