# Reproduces edger_log2fc and edger_qvalue of genes.tsv from the tables in this folder.
# Run it here, as `Rscript edger.R`; it writes edger.tsv.
library(edgeR)

read <- function(path, ...) read.delim(path, na.strings = "", check.names = FALSE, ...)
comparisons <- read("comparisons.tsv", colClasses = "character")

test <- function(number, cell_type, contrast) {
  counts <- read(paste0(number, "_counts.tsv.gz"), colClasses = c(gene = "character"))
  samples <- read(paste0(number, "_samples.tsv"))
  # Blocks are donors in a paired design, and otherwise batches. Terms are covariates and other conditions.
  blocks <- outer(samples$block, unique(samples$block), "==")
  design <- cbind(blocks, as.matrix(samples[grep("^(term[0-9]+|tested)$", names(samples))]))
  if (nrow(design) <= ncol(design)) return(NULL)
  y <- estimateDisp(calcNormFactors(DGEList(as.matrix(counts[samples$column]))), design)
  # legacy = TRUE asks edgeR 4 for the method of edgeR 3, which ignores the argument.
  result <- glmQLFTest(glmQLFit(y, design, legacy = TRUE), coef = ncol(design))$table
  data.frame(cell_type, contrast, gene = counts$gene,
             edger_log2fc = result$logFC, edger_qvalue = p.adjust(result$PValue, "BH"))
}

results <- do.call(rbind, unname(Map(test, comparisons$number, comparisons$cell_type, comparisons$contrast)))
write.table(results, "edger.tsv", sep = "\t", qmethod = "double", row.names = FALSE)
