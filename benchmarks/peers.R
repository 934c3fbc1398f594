# Time one R peer: `Rscript peers.R PEER FOLDER GENES...` prints its CPU seconds on that many genes.
# It reads the files that speed.py writes. Library sizes are given, so normalising is not timed.
arguments <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(arguments[2], name)
cells <- read.csv(path("cells.csv"), stringsAsFactors = TRUE)
design <- model.matrix(~ batch + group, cells)
size <- cells$size

peers <- list(
  DESeq2 = function(counts) {
    data <- DESeq2::DESeqDataSetFromMatrix(counts, cells, ~ batch + group)
    DESeq2::sizeFactors(data) <- size / mean(size)
    DESeq2::results(DESeq2::DESeq(data, quiet = TRUE))
  },
  glmGamPoi = function(counts) {
    fit <- glmGamPoi::glm_gp(counts, design, size_factors = size / mean(size))
    glmGamPoi::test_de(fit, reduced_design = design[, -ncol(design)])
  },
  edgeR = function(counts) {
    data <- edgeR::estimateDisp(edgeR::DGEList(counts, lib.size = size), design)
    edgeR::glmQLFTest(edgeR::glmQLFit(data, design))
  },
  trend = function(logged) limma::eBayes(limma::lmFit(logged, design), trend = TRUE),
  voom = function(counts) limma::eBayes(limma::lmFit(limma::voom(counts, design, lib.size = size), design))
)

sizes <- as.integer(arguments[-(1:2)])
seconds <- sapply(c(min(sizes, 20), sizes), function(genes) {  # the first run only loads the packages
  counts <- t(matrix(readBin(path("dense.int32"), "integer", genes * nrow(cells)), ncol = genes))
  if (arguments[1] == "trend") counts <- log1p(sweep(counts, 2, 1e4 / size, "*"))
  sum(system.time(peers[[arguments[1]]](counts))[1:2])
})
cat("\nseconds", seconds[-1], "\n")
