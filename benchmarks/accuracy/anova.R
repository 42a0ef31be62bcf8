# Usage: Rscript anova.R DATA.csv FORMULA RUNS. Prints each run's log Bayes factors as CSV.
suppressMessages(library(BayesFactor))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE)
random <- if ("id" %in% names(data)) "id"
fit <- function() anovaBF(as.formula(arguments[2]), data, whichRandom = random, progress = FALSE)
set.seed(1)
runs <- lapply(seq_len(as.integer(arguments[3])), function(run) {
  result <- fit()
  data.frame(model = rownames(result@bayesFactor), log_bf = result@bayesFactor$bf)
})
write.csv(do.call(rbind, runs), row.names = FALSE)
