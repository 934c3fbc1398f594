moderated_t <- function(values, design, ...) {
  fit <- limma::eBayes(limma::lmFit(values, design), ...)
  last <- ncol(design)
  tested(fit$coefficients[, last], fit$p.value[, last], fit$t[, last]^2, 1, fit$df.total,
         standard_error = fit$stdev.unscaled[, last] * sqrt(fit$s2.post))
}

limma_trend <- function(values, design, robust) {
  moderated_t(values, model_matrix(design), trend = TRUE, robust = robust)
}

limma_voom <- function(counts, design) {
  if (sum(rowSums(counts) > 0) < 2) skip("voom needs at least two genes with counts for its mean-variance trend")
  design <- model_matrix(design)
  moderated_t(limma::voom(with_tmm(counts), design), design)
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
