# The tests that refer a likelihood ratio to chi-square.

mast <- function(values, design) {
  values <- named(values)
  terms <- data.frame(model_matrix(design)[, -1, drop = FALSE])
  assay <- MAST::FromMatrix(values, cbind(terms, wellKey = colnames(values)),
                            data.frame(primerid = rownames(values)), check_sanity = FALSE)
  fit <- MAST::zlm(reformulate(names(terms)), assay, parallel = FALSE)
  CoefficientHypothesis <- MAST::CoefficientHypothesis  # which reads its class from the name it is called by
  hypothesis <- CoefficientHypothesis(names(terms)[ncol(terms)])
  hurdle <- MAST::lrTest(fit, hypothesis)[, "hurdle", , drop = FALSE]
  df <- hurdle[rownames(values), , "df"]
  tested(NA, hurdle[rownames(values), , "Pr(>Chisq)"], hurdle[rownames(values), , "lambda"] / df, df, Inf)
}

desingle <- function(counts, group) {
  if (min(table(group)) < 2) skip("DEsingle needs at least two cells in each group")
  counts <- named(whole(counts))
  table <- DEsingle::DEsingle(counts, factor(group, levels = 1:0))
  table <- table[match(rownames(counts), rownames(table)), ]
  # A group of zeros would make the fold change infinite.
  means <- pmax(cbind(table$norm_total_mean_1, table$norm_total_mean_2), 0.5 / ncol(counts))
  # Its own p-value is 1 - pchisq(), which loses all digits below 1e-16.
  tested(log2(means[, 1] / means[, 2]), pchisq(table$chi2LR1, 3, lower.tail = FALSE), table$chi2LR1 / 3, 3, Inf)
}

monocle <- function(counts, group, normalise) {
  counts <- named(counts)
  data <- monocle::newCellDataSet(
    as(counts, "CsparseMatrix"),
    Biobase::AnnotatedDataFrame(data.frame(group = factor(group), row.names = colnames(counts))),
    Biobase::AnnotatedDataFrame(data.frame(gene_short_name = rownames(counts), row.names = rownames(counts)))
  )
  size <- Inf
  if (normalise) {
    data <- refusing(BiocGenerics::estimateDispersions(BiocGenerics::estimateSizeFactors(data)),
                     "dispersion fit", "monocle")
    size <- 1 / data@dispFitInfo$blind$disp_func(rowMeans(counts))
    counts <- round(sweep(counts, 2, BiocGenerics::sizeFactors(data), "/"))
  }
  table <- monocle::differentialGeneTest(data, "~group", relative_expr = normalise)
  # monocle reports neither effect nor statistic. With the size fixed, both follow from the groups' means.
  means <- cbind(rowMeans(counts[, group == 0, drop = FALSE]), rowMeans(counts[, group == 1, drop = FALSE]))
  log_likelihood <- function(mean) rowSums(matrix(dnbinom(counts, size, mu = mean, log = TRUE), nrow(counts)))
  statistic <- 2 * (log_likelihood(means[, group + 1]) - log_likelihood(rowMeans(counts)))
  # A group of zeros would make the fold change infinite, so there both means get half a count per group.
  means <- means + (means[, 1] == 0 | means[, 2] == 0) / ncol(counts)
  tested(log2(means[, 2] / means[, 1]), ifelse(table$status == "OK", table$pval, NA), statistic, 1, Inf)
}
