# Each takes genes x cells, and returns the same genes and cells in the same order.

# For each gene, the number of batches within which it varies.
varying_batches <- function(values, batch) {
  first_of_batch <- values[, match(batch, batch), drop = FALSE]
  colSums(rowsum(t(values != first_of_batch) + 0, batch) > 0)
}

combat <- function(values, batch) {
  if (sum(varying_batches(values, batch) >= max(sum(table(batch) > 1), 1)) < 2) {
    skip("ComBat needs at least two genes that vary within every batch")
  }
  list(values = sva::ComBat(values, factor(batch), BPPARAM = BiocParallel::SerialParam()))
}

limma_bec <- function(values, batch) list(values = limma::removeBatchEffect(values, factor(batch)))

# Each column of `merges` is a reference and a moving set. Merged sets are coded on from the batches.
mnn <- function(values, batch, merges = NULL) {
  tree <- NULL
  if (!is.null(merges)) {
    sets <- as.list(seq_len(max(batch) + 1))
    for (step in seq_len(ncol(merges))) {
      tree <- sets[merges[, step] + 1]
      sets <- c(sets, list(tree))
    }
  }
  merged <- batchelor::mnnCorrect(values, batch = factor(batch), merge.order = tree, auto.merge = is.null(tree))
  list(values = as.matrix(SummarizedExperiment::assay(merged, "corrected")))
}

scmerge_controls <- function(counts, values, stable, most) {
  if (sum(rowMeans(counts == 0) <= 0.8) < 100) {
    skip("scMerge chooses its controls among at least 100 genes that are detected in 20% of cells")
  }
  serial <- BiocParallel::SerialParam(RNGseed = sample.int(1e9, 1))
  rated <- scMerge::scSEGIndex(if (stable) values else counts, BPPARAM = serial)
  # The paper takes the less stable half, and reads their places among the rated genes off all genes.
  if (!stable) return(rownames(counts)[which(rated$segIdx < 0.5)])
  utils::head(rownames(rated)[order(-rated$segIdx)], min(nrow(rated) %/% 2, most))
}

# The replicate sets are the groups if they are given, and else clusters on the marker genes.
scmerge <- function(counts, values, batch, stable_controls, most_controls, markers, group = NULL) {
  counts <- named(counts)
  values <- named(values)
  controls <- scmerge_controls(counts, values, stable_controls, most_controls)
  if (is.null(group) && min(table(batch)) <= 10) skip("scMerge needs more than 10 cells in every batch to cluster")
  # scMerge divides each gene by its pooled SD within batches, and each marker by its SD in every batch.
  n_batches <- length(unique(batch))
  varying <- varying_batches(values, batch)
  varies <- varying > 0
  markers <- rownames(values)[intersect(markers + 1, which(varying == n_batches))]
  cells <- SingleCellExperiment::SingleCellExperiment(
    list(counts = counts[varies, ], logcounts = values[varies, ]), colData = list(batch = factor(batch))
  )
  merged <- scMerge::scMerge(
    cells, ctl = controls, kmeansK = rep(2, n_batches), cell_type = group,
    marker = markers, assay_name = "merged", plot_igraph = FALSE
  )
  values[varies, ] <- as.matrix(SummarizedExperiment::assay(merged, "merged"))
  list(values = values)
}

# zinbwave looks for ln(theta) between -100 and 100. The likelihood is flat over most of that, so its search
# can end at the Poisson limit, far below the maximum. This one stays where the likelihood has a slope.
bounded_dispersion <- function(J, mu, logitPi, epsilon, Y, ...) {
  best <- optimize(zinbwave::zinb.loglik.dispersion, c(-10, 10), Y = Y, mu = mu, logitPi = logitPi, maximum = TRUE)
  rep(best$maximum, J)
}

# The steps of zinbFit, for cells x genes.
zinb_fit <- function(counts, terms, bounded) {
  improve <- zinbwave::zinbOptimize
  if (bounded) {
    # This changes our copy of the function, and not the package.
    environment(improve) <- list2env(list(zinbOptimizeDispersion = bounded_dispersion), parent = environment(improve))
  }
  serial <- BiocParallel::SerialParam()
  model <- zinbwave::zinbModel(X = terms, J = ncol(counts), K = 2, epsilon = 1000)
  improve(zinbwave::zinbInitialize(model, counts, BPPARAM = serial), counts, BPPARAM = serial)
}

# A gene without counts, which zinbwave refuses, gets weight 1 and value 0.
zinbwave <- function(counts, batch, bounded) {
  seen <- rowSums(counts) > 0
  if (min(sum(seen), ncol(counts)) < 3) skip("ZINB-WaVE needs at least 3 cells and 3 genes with counts")
  observed <- whole(counts)[seen, ]
  model <- zinb_fit(t(observed), cbind(1, outer(batch, setdiff(batch, 0), "==")), bounded)
  values <- 0 * counts
  weights <- values + 1
  values[seen, ] <- t(zinbwave::computeDevianceResiduals(model, t(observed)))
  weights[seen, ] <- zinbwave::computeObservationalWeights(model, observed)
  list(values = values, weights = weights)
}
