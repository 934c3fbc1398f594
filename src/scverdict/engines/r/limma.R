moderated <- function(fit, n_tested, lfc, ...) {
  fit <- if (lfc > 0) limma::treat(fit, lfc = lfc, ...) else limma::eBayes(fit, ...)
  last <- ncol(fit$design)
  pvalue <- fit$p.value[, last]
  f <- fit$t[, last]^2
  if (n_tested > 1) {
    joint <- limma::topTable(fit, last_terms(fit$design, n_tested), Inf, sort.by = "none")
    pvalue <- joint$P.Value
    f <- joint$F
  }
  tested(fit$coefficients[, last], pvalue, f, n_tested, fit$df.total,
         standard_error = fit$stdev.unscaled[, last] * sqrt(fit$s2.post), correlation = sum(fit$correlation))
}

limma_trend <- function(values, design, robust, n_tested, lfc) {
  moderated(limma::lmFit(values, model_matrix(design)), n_tested, lfc, trend = TRUE, robust = robust)
}

limma_voom <- function(counts, design, n_tested, lfc, block = NULL) {
  if (sum(rowSums(counts) > 0) < 2) skip("voom needs at least two genes with counts for its mean-variance trend")
  design <- model_matrix(design)
  fit <- if (is.null(block)) {
    limma::lmFit(limma::voom(with_tmm(counts), design), design)
  } else {
    # limma 4 took this function over from edgeR.
    home <- if (utils::packageVersion("limma") < "4") "edgeR" else "limma"
    getExportedValue(home, "voomLmFit")(with_tmm(counts), design, block = block)
  }
  moderated(fit, n_tested, lfc)
}

linnorm <- function(counts, group) {
  counts <- named(counts)
  design <- cbind(target = group, reference = 1 - group)
  fit <- refusing(Linnorm::Linnorm.limma(counts, design, output = "Both"), "too small|less than", "Linnorm")
  table <- fit$DEResults[rownames(counts), ]
  # The table has t but not its degrees of freedom, which the same fit gives again.
  df <- limma::eBayes(limma::lmFit(fit$Linnorm[rownames(counts), ], design))$df.total
  tested(table$logFC, table$P.Value, table$t^2, 1, df)
}
