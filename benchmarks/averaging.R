# Times BAS for averaging.py. Arguments: a task and a CSV file whose response is y. Prints one line of numbers.
suppressMessages(library(BAS))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[2])

# alpha is the square of the Zellner-Siow scale.
fit <- function(...) bas.lm(y ~ ., data, prior = "JZS", alpha = 1 / 8, modelprior = beta.binomial(1, 1), ...)
best_of <- function(repeats, call) min(replicate(repeats, system.time(call())[[3]]))

if (arguments[1] == "enumerate") {
  models <- 2^(ncol(data) - 1)
  found <- fit(n.models = models)
  cat(best_of(3, function() fit(n.models = models)), best_of(3, function() confint(coef(found))), found$probne0[-1])
} else {
  for (seed in 1:3) {
    set.seed(seed)
    seconds <- system.time(found <- fit(method = "MCMC", MCMC.iterations = 5e4, n.models = 5e4))[[3]]
    cat(seconds, found$probne0.MCMC[-1], "")
  }
}
