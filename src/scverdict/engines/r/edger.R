with_tmm <- function(counts) edgeR::calcNormFactors(edgeR::DGEList(counts))

# What cpm(log = TRUE, prior.count = 3) adds to each observation's counts.
prior_counts <- function(counts) {
  size <- with(with_tmm(counts)$samples, lib.size * norm.factors)
  list(added = drop(edgeR::addPriorCount(matrix(0, 1, length(size)), size, prior.count = 3)$y))
}

with_dispersions <- function(counts, design, robust, weights = NULL) {
  if (all(rowSums(counts) < 5)) skip("no gene has the 5 counts that edgeR needs to estimate a dispersion")
  data <- with_tmm(counts)
  data$weights <- weights
  edgeR::estimateDisp(data, design, robust = robust)
}

quasi_test <- function(fit, n_tested, lfc) {
  if (lfc > 0) {
    table <- edgeR::glmTreat(fit, lfc = lfc)$table
    # glmTreat gives no statistic, so a p-value that underflows is put at the smallest double.
    chi_square <- stats::qchisq(pmax(table$PValue, .Machine$double.xmin), 1, lower.tail = FALSE)
    return(tested(table$logFC, table$PValue, chi_square, 1, Inf))
  }
  test <- edgeR::glmQLFTest(fit, coef = last_terms(fit$design, n_tested))
  tested(test$table[[n_tested]], test$table$PValue, test$table$F, n_tested, test$df.total)
}

edger <- function(counts, design, robust, n_tested, lfc) {
  design <- model_matrix(design)
  data <- with_dispersions(counts, design, robust)
  # edgeR 4 has a new method. The papers and the native engine use that of edgeR 3.
  fit <- if (utils::packageVersion("edgeR") < "4") {
    edgeR::glmQLFit(data, design, robust = robust)
  } else {
    edgeR::glmQLFit(data, design, robust = robust, legacy = TRUE)
  }
  quasi_test(fit, n_tested, lfc)
}

edger4 <- function(counts, design, n_tested, lfc) {
  version <- utils::packageVersion("edgeR")
  if (version < "4") skip("it needs edgeR 4, and R has ", format(version), ": use the native engine")
  quasi_test(edgeR::glmQLFit(with_tmm(counts), model_matrix(design), legacy = FALSE), n_tested, lfc)
}

edger_weighted <- function(counts, design, robust, weights) {
  design <- model_matrix(design)
  fit <- edgeR::glmFit(with_dispersions(counts, design, robust, weights), design)
  test <- zinbwave::glmWeightedF(fit, coef = ncol(design), independentFiltering = FALSE)
  tested(test$table$logFC, test$table$PValue, test$table$LR, 1, test$df.total)
}
