deseq2_data <- function(counts, design) {
  terms <- data.frame(design[, -1, drop = FALSE], row.names = colnames(counts))
  two_groups <- ncol(terms) == 1 && all((terms$x1 - min(terms$x1)) %in% 0:1)
  if (!two_groups) return(DESeq2::DESeqDataSetFromMatrix(counts, terms, design))
  # DESeq2 has a rule for outliers that it applies only if it is told that there are just two groups.
  terms$x1 <- factor(terms$x1)
  DESeq2::DESeqDataSetFromMatrix(counts, terms, ~ x1)
}

deseq2 <- function(counts, design, poscounts, shrink, n_tested, lfc, weights = NULL) {
  design <- model_matrix(design)
  data <- deseq2_data(named(whole(counts)), design)
  weighted <- !is.null(weights)
  if (weighted) SummarizedExperiment::assay(data, "weights", withDimnames = FALSE) <- weights
  fitted <- function(...) {
    DESeq2::DESeq(data, sfType = if (poscounts) "poscounts" else "ratio", minmu = if (weighted) 1e-6 else 0.5,
                  quiet = TRUE, ...)
  }
  reduced <- design[, -last_terms(design, n_tested), drop = FALSE]
  data <- refusing(
    if (n_tested > 1) fitted(test = "LRT", full = design, reduced = reduced) else fitted(useT = weighted),
    "within 2 orders of magnitude", "DESeq2"
  )
  term <- utils::tail(DESeq2::resultsNames(data), 1)
  # Later releases have a new test against a threshold, and keep the paper's under another name.
  known <- eval(formals(DESeq2::results)$altHypothesis)
  beyond <- if (lfc > 0 && "greaterAbs2014" %in% known) "greaterAbs2014" else "greaterAbs"
  wald <- DESeq2::results(data, name = term, lfcThreshold = lfc, altHypothesis = beyond)
  reported <- if (shrink) DESeq2::lfcShrink(data, coef = term, res = wald, type = "apeglm", quiet = TRUE) else wald
  df <- if (weighted && n_tested == 1) S4Vectors::mcols(data)$tDegreesFreedom else Inf
  tested(reported$log2FoldChange, wald$pvalue, if (n_tested > 1) wald$stat / n_tested else wald$stat^2, n_tested, df,
         standard_error = reported$lfcSE, qvalue = wald$padj,
         outlier = is.na(wald$pvalue) & is.finite(wald$stat) & df > 0,
         local_trend = attr(DESeq2::dispersionFunction(data), "fitType") == "local")
}
