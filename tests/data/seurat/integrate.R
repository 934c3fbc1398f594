# Writes Seurat's integrated values for the first ten genes of a reference study. Run with Seurat 5.5.1:
#   Rscript integrate.R ../small_4b 40 small_4b.tsv.gz
#   Rscript integrate.R $SCVERDICT_SHARED/reference/paper_2b 100 paper_2b.tsv.gz
# The second argument is k.weight: Seurat stops when a batch has fewer anchored cells than that.
library(Seurat)
options(Seurat.object.assay.version = "v3")
arguments <- commandArgs(trailingOnly = TRUE)
cells <- read.delim(file.path(arguments[1], "cells.tsv"))
genes <- read.delim(file.path(arguments[1], "genes.tsv"))$gene
counts <- as(Matrix::readMM(file.path(arguments[1], "counts.mtx.gz")), "CsparseMatrix")
dimnames(counts) <- list(genes, cells$cell)

batches <- lapply(split(cells$cell, cells$batch), function(own) NormalizeData(CreateSeuratObject(counts[, own])))
anchors <- FindIntegrationAnchors(batches, anchor.features = genes, nn.method = "rann")
integrated <- IntegrateData(anchors, k.weight = as.integer(arguments[2]))[["integrated"]]@data
values <- t(as.matrix(integrated[head(genes, 10), cells$cell]))
write.table(round(values, 3), gzfile(arguments[3]), sep = "\t", quote = FALSE, row.names = FALSE)
