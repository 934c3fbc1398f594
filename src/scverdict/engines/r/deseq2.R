deseq2_data <- function(counts, design) {
  terms <- data.frame(design[, -1, drop = FALSE], row.names = colnames(counts))
  if (ncol(terms) > 1 || !all(terms$x1 %in% 0:1)) return(DESeq2::DESeqDataSetFromMatrix(counts, terms, design))
  # DESeq2 has a rule for outliers that it applies only if it is told that there are just two groups.
  terms$x1 <- factor(terms$x1)
  DESeq2::DESeqDataSetFromMatrix(counts, terms, ~ x1)
}

deseq2 <- function(counts, design, poscounts, shrink, weights = NULL) {
  data <- deseq2_data(named(whole(counts)), model_matrix(design))
  weighted <- !is.null(weights)
  if (weighted) SummarizedExperiment::assay(data, "weights", withDimnames = FALSE) <- weights
  data <- refusing(
    DESeq2::DESeq(data, sfType = if (poscounts) "poscounts" else "ratio", useT = weighted,
                  minmu = if (weighted) 1e-6 else 0.5, quiet = TRUE),
    "within 2 orders of magnitude", "DESeq2"
  )
  term <- utils::tail(DESeq2::resultsNames(data), 1)
  wald <- DESeq2::results(data, name = term)
  reported <- if (shrink) DESeq2::lfcShrink(data, coef = term, res = wald, type = "apeglm", quiet = TRUE) else wald
  df <- if (weighted) S4Vectors::mcols(data)$tDegreesFreedom else Inf
  tested(reported$log2FoldChange, wald$pvalue, wald$stat^2, 1, df,
         standard_error = reported$lfcSE, qvalue = wald$padj,
         outlier = is.na(wald$pvalue) & is.finite(wald$stat) & df > 0,
         local_trend = attr(DESeq2::dispersionFunction(data), "fitType") == "local")
}
