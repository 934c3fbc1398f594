# Time one R peer: `Rscript run.R PEER FOLDER GENES...` prints its CPU seconds on that many genes.
# Library sizes are given, so normalising is not timed, except as part of an integration.
arguments <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(arguments[2], name)
peer <- sub("_on_sums", "", arguments[1])
unit <- if (peer == arguments[1]) "cells" else "sums"
cells <- read.csv(path(paste0(unit, ".csv")), stringsAsFactors = TRUE)
design <- model.matrix(~ batch + group, cells)
size <- cells$size

by_batch <- function(counts, prepare) {
  dimnames(counts) <- list(paste0("gene", seq_len(nrow(counts))), paste0("cell", seq_len(ncol(counts))))
  lapply(split(seq_len(ncol(counts)), cells$batch), function(own) prepare(as(counts[, own], "CsparseMatrix")))
}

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
  voom = function(counts) limma::eBayes(limma::lmFit(limma::voom(counts, design, lib.size = size), design)),
  Seurat = function(counts) {
    objects <- by_batch(counts, function(own) {
      Seurat::FindVariableFeatures(Seurat::NormalizeData(Seurat::CreateSeuratObject(own)))
    })
    Seurat::IntegrateData(Seurat::FindIntegrationAnchors(objects), features.to.integrate = rownames(objects[[1]]))
  },
  RISC = function(counts) {
    objects <- by_batch(counts, function(own) {
      names <- lapply(dimnames(own), function(name) data.frame(Symbol = name, row.names = name))
      object <- RISC::readsc(own, names[[2]], names[[1]], is.filter = FALSE)
      object <- RISC::scFilter(object, 0, Inf, 0, 0, mitochon = 0, gene.ratio = 0, is.filter = FALSE)
      RISC::scDisperse(RISC::scNormalize(object, ncore = 1))
    })
    RISC::scMultiIntegrate(objects, var.gene = rownames(objects[[1]]@rowdata), ncore = 1)
  }
)

package <- if (peer %in% c("trend", "voom")) "limma" else peer
suppressMessages(library(package, character.only = TRUE))
seconds <- sapply(as.integer(arguments[-(1:2)]), function(genes) {
  counts <- t(matrix(readBin(path(paste0(unit, ".int32")), "integer", genes * nrow(cells)), ncol = genes))
  if (peer == "trend") counts <- log1p(sweep(counts, 2, 1e4 / size, "*"))
  times <- c()
  while (length(times) < 5 && sum(times) < 3) times <- c(times, sum(system.time(peers[[peer]](counts))[1:2]))
  min(times)
})
cat("\nseconds", seconds, "\n")
