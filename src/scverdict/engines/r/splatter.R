splatter <- function(genes, batch_cells, control_share, de_share, de_down_share, de_effect, batch_effect,
                     library_location, library_scale, splatter_seed, dropout_midpoint = NULL) {
  settings <- splatter::newSplatParams(
    nGenes = genes, batchCells = batch_cells, group.prob = c(control_share, 1 - control_share),
    de.prob = de_share, de.downProb = de_down_share, de.facLoc = de_effect, de.facScale = de_effect,
    batch.facLoc = batch_effect, batch.facScale = batch_effect,
    lib.loc = library_location, lib.scale = library_scale, seed = splatter_seed
  )
  if (!is.null(dropout_midpoint)) {
    settings <- splatter::setParams(settings, dropout.type = "experiment", dropout.mid = dropout_midpoint)
  }
  study <- splatter::splatSimulate(settings, method = "groups", sparsify = FALSE, verbose = FALSE)
  factors <- SummarizedExperiment::rowData(study)
  list(counts = SummarizedExperiment::assay(study, "counts"), is_case = study$Group == "Group2",
       true_log2fc = log2(factors$DEFacGroup2 / factors$DEFacGroup1))
}
