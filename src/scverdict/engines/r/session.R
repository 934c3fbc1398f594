# What every call from Python goes through, and what the methods share.

# Runs `method` with a seed and without output. Returns its list as doubles, or the reason why it stopped.
quietly <- function(.method, .seed, ...) {
  set.seed(.seed, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
  void <- file(nullfile(), "w")
  sink(void)
  sink(void, type = "message")
  warn <- getOption("warn")  # Linnorm turns warnings off for good
  on.exit({
    options(warn = warn)
    sink(type = "message")
    sink()
    close(void)
  })
  tryCatch(
    lapply(suppressWarnings(.method(...)), function(part) structure(as.double(part), dim = dim(part))),
    skip = function(reason) list(skip = conditionMessage(reason)),
    error = function(error) list(error = conditionMessage(error))
  )
}

skip <- function(...) stop(errorCondition(paste0(...), class = "skip"))

# Turns into a skip those errors by which a package says that the data do not suit it.
refusing <- function(work, pattern, package) {
  withCallingHandlers(work, error = function(error) {
    reason <- trimws(strsplit(conditionMessage(error), "\n")[[1]][1])
    if (grepl(pattern, reason)) skip(package, " refuses these data: ", reason)
  })
}

installed_version <- function(package) {
  if (package == "R") return(as.character(getRversion()))
  if (nzchar(system.file(package = package))) utils::packageDescription(package)$Version else ""
}

# Packages that sort or drop genes are matched back by these names.
named <- function(x) {
  dimnames(x) <- list(paste0("g", seq_len(nrow(x))), paste0("c", seq_len(ncol(x))))
  x
}

whole <- function(counts) {
  if (max(counts) > .Machine$integer.max) {
    skip("a count of ", format(max(counts), big.mark = ",", scientific = FALSE), " is beyond R's integers; ",
         "the native engine has no such limit")
  }
  storage.mode(counts) <- "integer"
  counts
}

# Python sends terms x observations. The first term is the intercept, and the last is tested.
model_matrix <- function(design) {
  design <- t(design)
  colnames(design) <- c("Intercept", paste0("x", seq_len(ncol(design) - 1)))
  design
}

last_terms <- function(design, count) utils::tail(seq_len(ncol(design)), count)

# A test's result. Every statistic is given as F(df1, df2): t^2 has df1 = 1, and chi-square/df has df2 = Inf.
# Python takes the tail from it where the package's p-value underflows.
tested <- function(effect, pvalue, f, df1, df2, ...) {
  list(effect = effect, pvalue = pvalue, f = f, df1 = df1, df2 = df2, ...)
}
