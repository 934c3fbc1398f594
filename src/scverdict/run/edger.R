# Reproduces edger_log2fc and edger_qvalue of genes.tsv from the tables in this folder.
# Run it here, as `Rscript edger.R`, followed by the run's --min-log2fc if it had one. It writes edger.tsv.
library(edgeR)

least <- as.numeric(c(commandArgs(trailingOnly = TRUE), 0)[1])
read <- function(path, ...) read.delim(path, na.strings = "", check.names = FALSE, ...)
comparisons <- read("comparisons.tsv", colClasses = "character")

test <- function(number, cell_type) {
  counts <- read(paste0(number, "_counts.tsv.gz"), colClasses = c(gene = "character"))
  samples <- read(paste0(number, "_samples.tsv"))
  hypotheses <- read(paste0(number, "_hypotheses.tsv"), colClasses = c(contrast = "character"))
  # Blocks are donors in a paired design, and otherwise batches. Terms are covariates and conditions.
  blocks <- outer(samples$block, unique(samples$block), "==")
  design <- cbind(blocks, as.matrix(samples[grep("^(term[0-9]+|tested)$", names(samples))]))
  y <- estimateDisp(calcNormFactors(DGEList(as.matrix(counts[samples$column]))), design)
  # legacy = TRUE asks edgeR 4 for the method of edgeR 3, which ignores the argument.
  fit <- glmQLFit(y, design, legacy = TRUE)
  do.call(rbind, lapply(unique(hypotheses$contrast), function(contrast) {
    own <- hypotheses[hypotheses$contrast == contrast, ]
    weights <- matrix(0, ncol(design), max(own$row))
    weights[cbind(match(own$term, colnames(design)), own$row)] <- own$weight
    joint <- ncol(weights) > 1
    result <- if (least > 0 && !joint) glmTreat(fit, contrast = weights, lfc = least)
              else glmQLFTest(fit, contrast = weights)
    data.frame(cell_type, contrast, gene = counts$gene, edger_log2fc = if (joint) NA else result$table$logFC,
               edger_qvalue = p.adjust(result$table$PValue, "BH"))
  }))
}

models <- unique(comparisons[c("number", "cell_type")])
results <- do.call(rbind, unname(Map(test, models$number, models$cell_type)))
write.table(results, "edger.tsv", sep = "\t", qmethod = "double", row.names = FALSE, na = "")
