"""The built-in steps."""

from scverdict.catalog.records import Step

_TMM = "Robinson and Oshlack 2010, Genome Biol 11:R25"

# Normalisations

LOG_N = Step("LogN", "scverdict.stats.normalise:per_ten_thousand")
MEDIAN_N = Step("MedN", "scverdict.stats.normalise:to_median_size")
LOG2_N = Step("Log2N", "scverdict.stats.normalise:to_mean_size")
LOG_CPM = Step(
    "logCPM",
    "scverdict.stats.normalise:log_cpm",
    _TMM,
    r_function="scverdict.engines.normalise:log_cpm",
    r_packages=("edgeR",),
)

# Corrections and weights

_WEIGHTS = "Van den Berge et al. 2018, Genome Biol 19:24"

COMBAT = Step(
    "ComBat",
    "scverdict.correct.combat:correct",
    "Johnson et al. 2007, Biostatistics 8:118",
    r_function="scverdict.engines.corrections:combat",
    r_packages=("sva",),
    dense_bytes=10,
)
LIMMA_BEC = Step(
    "limma_BEC",
    "scverdict.correct.limma_bec:correct",
    "Ritchie et al. 2015, Nucleic Acids Res 43:e47",
    r_function="scverdict.engines.corrections:limma_bec",
    r_packages=("limma",),
    dense_bytes=10,
)
MNN = Step(
    "MNN",
    "scverdict.correct.mnn:correct",
    "Haghverdi et al. 2018, Nat Biotechnol 36:421",
    r_function="scverdict.engines.corrections:mnn",
    r_packages=("batchelor",),
    dense_bytes=12,
)
SCMERGE = Step(
    "scMerge",
    "scverdict.correct.scmerge:correct",
    "Lin et al. 2019, PNAS 116:9775",
    r_function="scverdict.engines.corrections:scmerge",
    r_packages=("scMerge",),
    dense_bytes=8,
)
SEURAT = Step(
    "Seurat",
    "scverdict.correct.seurat:correct",
    "Stuart et al. 2019, Cell 177:1888; Hafemeister and Satija 2019, Genome Biol 20:296",
    dense_bytes=12,
    whole_counts=True,
)
RISC = Step("RISC", "scverdict.correct.risc:correct", "Liu et al. 2021, Nat Biotechnol 39:877")
ZINB_WAVE = Step(
    "ZINB-WaVE",
    "scverdict.correct.zinbwave:correct",
    f"Risso et al. 2018, Nat Commun 9:284; {_WEIGHTS}",
    r_function="scverdict.engines.corrections:zinbwave",
    r_packages=("zinbwave",),
    dense_bytes=10,
    needs_batches=False,
    whole_counts=True,
)
SCANORAMA = Step(
    "Scanorama",
    "scverdict.correct.scanorama:correct",
    "Hie et al. 2019, Nat Biotechnol 37:685",
    needs=("scanorama", "scanorama"),
    dense_bytes=40,
)
SCGEN = Step(
    "scGen",
    "scverdict.correct.scgen:correct",
    "Lotfollahi et al. 2019, Nat Methods 16:715",
    needs=("torch", "deep"),
    dense_bytes=12,
    uses_gpu=True,
)
SCVI = Step(
    "scVI",
    "scverdict.correct.scvi:correct",
    "Lopez et al. 2018, Nat Methods 15:1053",
    needs=("scvi", "deep"),
    dense_bytes=16,
    whole_counts=True,
    uses_gpu=True,
)

# Tests

_EDGER = (
    f"Robinson et al. 2010, Bioinformatics 26:139; McCarthy et al. 2012, Nucleic Acids Res 40:4288; {_TMM}"
)
_MODERATED_T = "Smyth 2004, Stat Appl Genet Mol Biol 3(1):3"
#: The paper of voom is also that of limma-trend.
_LIMMA = f"Law et al. 2014, Genome Biol 15:R29; {_MODERATED_T}"

MIXED = Step("Mixed", "scverdict.mixed:fit")
WILCOXON = Step("Wilcoxon", "scverdict.de.wilcoxon:test", "Wilcoxon 1945, Biometrics Bulletin 1:80")
MAST = Step(
    "MAST",
    "scverdict.de.mast:test",
    "Finak et al. 2015, Genome Biol 16:278",
    r_function="scverdict.engines.tests:mast",
    r_packages=("MAST",),
)
DESEQ2 = Step(
    "DESeq2",
    "scverdict.de.deseq2:test",
    "Love et al. 2014, Genome Biol 15:550; for shrunken effects, Zhu et al. 2019, Bioinformatics 35:2084",
    fit_function="scverdict.de.deseq2:fit",
    r_function="scverdict.engines.tests:deseq2",
    r_packages=("DESeq2",),
    whole_counts=True,
)
EDGER = Step(
    "edgeR QL",
    "scverdict.de.edger:test",
    f"{_EDGER}; Lund et al. 2012, Stat Appl Genet Mol Biol 11(5):8",
    fit_function="scverdict.de.edger:fit",
    r_function="scverdict.engines.tests:edger",
    r_packages=("edgeR",),
)
EDGER4 = Step(
    "edgeR 4 QL",
    "scverdict.de.edger4:test",
    "Chen et al. 2025, Nucleic Acids Res 53:gkaf018",
    fit_function="scverdict.de.edger4:fit",
    r_function="scverdict.engines.tests:edger4",
    r_packages=("edgeR",),
)
WEIGHTED_EDGER = Step(
    "edgeR weighted F",
    "scverdict.de.edger_weighted:test",
    f"{_EDGER}; {_WEIGHTS}",
    r_function="scverdict.engines.tests:edger_weighted",
    r_packages=("edgeR", "zinbwave"),
)
VOOM = Step(
    "limma-voom",
    "scverdict.de.limma_voom:test",
    f"{_LIMMA}; {_TMM}",
    fit_function="scverdict.de.limma_voom:fit",
    correlates_donors=True,
    r_function="scverdict.engines.tests:limma_voom",
    r_packages=("limma", "edgeR"),
)
TREND = Step(
    "limma-trend",
    "scverdict.de.limma_trend:test",
    f"{_LIMMA}; for the robust fit, Phipson et al. 2016, Ann Appl Stat 10:946",
    fit_function="scverdict.de.limma_trend:fit",
    r_function="scverdict.engines.tests:limma_trend",
    r_packages=("limma",),
)
HEDGES = Step("Hedges' g", "scverdict.de.hedges:test", "Hedges 1981, J Educ Stat 6:107")
QUASI_POISSON = Step("quasi-Poisson", "scverdict.de.quasi_poisson:test", RISC.citation)
DESINGLE = Step(
    "DEsingle",
    "scverdict.de.desingle:test",
    "Miao et al. 2018, Bioinformatics 34:3223",
    r_function="scverdict.engines.tests:desingle",
    r_packages=("DEsingle",),
    whole_counts=True,
)
LINNORM = Step(
    "Linnorm",
    "scverdict.de.linnorm:test",
    f"Yip et al. 2017, Nucleic Acids Res 45:e179; {_MODERATED_T}",
    r_function="scverdict.engines.tests:linnorm",
    r_packages=("Linnorm",),
)
MONOCLE = Step(
    "monocle",
    "scverdict.de.monocle:test",
    "Qiu et al. 2017, Nat Methods 14:309",
    r_function="scverdict.engines.tests:monocle",
    r_packages=("monocle",),
    whole_counts=True,
)

# Combinations

_METADE = "Wang et al. 2012, Bioinformatics 28:2534"

WFISHER = Step("wFisher", "scverdict.combine.wfisher:combine", "Yoon et al. 2021, Sci Rep 11:6980")
FEM = Step("FEM", "scverdict.combine.pooled_effect:fixed", _METADE)
REM = Step(
    "REM",
    "scverdict.combine.pooled_effect:random",
    f"{_METADE}; DerSimonian and Laird 1986, Control Clin Trials 7:177",
)
