# Runs R's bridgesampling on draws saved by bridge.py.
# Usage: Rscript bridge.R FOLDER TARGET SIZE CHAINS DRAWS RUNS
suppressMessages(library(bridgesampling))

hierarchy <- function(x, d) {
  z <- x[-(1:2)]
  sum(dnorm(d$y, x[1] + x[2] * z, d$se, log = TRUE), dnorm(z, log = TRUE)) +
    dnorm(x[1], 0, 5, log = TRUE) + log(2) + dcauchy(x[2], 0, d$scale, log = TRUE)
}

components <- function(x, d) {
  means <- d$design %*% (c(1, x[1:2])[d$owners] * x[-(1:3)])
  sum(dnorm(x, log = TRUE)) - length(d$y) * log(x[3]) - sum((d$y - means)^2) / (2 * x[3]^2)
}

densities <- list(
  binomial = function(x, d) 2 * log(x) + 10 * log1p(-x),
  t_test = function(x, d) {
    misfit <- (26 + 30 * x[1]^2) / x[2]^2 + 7.5 * (0.7 / x[2] - x[3])^2
    -31 * log(x[2]) - misfit / 2 - log1p(2 * x[3]^2)
  },
  two_modes = function(x, d) {
    parts <- c(log(0.3) + sum(dnorm(x, -2, 0.6, log = TRUE)), log(0.7) + sum(dnorm(x, 1.5, log = TRUE)))
    max(parts) + log1p(exp(min(parts) - max(parts)))
  },
  rotated_skew = function(x, d) {
    s <- x %*% d$rotation
    -sum(s[1:4] + exp(-s[1:4]) + 2.5 * log1p(s[5:8]^2 / 4))
  },
  eight_schools = hierarchy,
  zellner_siow = function(x, d) {
    beta <- x[-(1:3)]
    squares <- d$yy + 47 * x[1]^2 - 2 * sum(beta * d$xy) + (1 + 1 / x[3]) * sum(beta * (d$gram %*% beta))
    -60 * log(x[2]) - 7.5 * log(x[3]) - squares / (2 * x[2]^2) - 47 / (2 * x[3])
  },
  many_groups = hierarchy,
  autoregression = function(x, d) {
    dnorm(x[1], log = TRUE) + sum(dnorm(x[-1], 0.7 * x[-500], sqrt(0.51), log = TRUE))
  },
  heavy_tail = function(x, d) -0.4 * log(x) - 1.4 * log1p(x),
  curved_chain = function(x, d) {
    dnorm(x[1], log = TRUE) + sum(dnorm(x[-1], sqrt(1 + 2 * x[-5]^2) - 1.5, 0.5, log = TRUE))
  },
  funnel = function(x, d) dnorm(x[10], 0, 3, log = TRUE) + sum(dnorm(x[-10], 0, exp(x[10] / 2), log = TRUE)),
  simplex = function(x, d) sum((d$counts - 1) * log(c(x, max(1 - sum(x), 0)))),
  nested_components = components,
  crossed_components = components,
  logistic_regression = function(x, d) {
    sum(plogis(d$sign * (x[1] + x[2] * d$x), log.p = TRUE), dnorm(x, 0, 3, log = TRUE))
  },
  conjugate_regression = function(x, d) {
    -72.5 * log(x[1]) - (2 + (sum((d$y - d$x %*% x[-1])^2) + sum(x[-1]^2)) / 2) / x[1]
  },
  dense_logistic = function(x, d) sum(dlogis(x %*% d$mixing, log = TRUE)),
  three_observations = function(x, d) -4 * log(x[2]) - (1 + (sum((d$y - x[1])^2) + x[1]^2) / 2) / x[2],
  success_rates = function(x, d) {
    log(x[1]) - x[1] / 2 - 12 * lbeta(x[1], x[1]) +
      sum((x[1] + d$k - 1) * log(x[-1]) + (x[1] + 14 - d$k) * log1p(-x[-1]))
  },
  multivariate_t = function(x, d) -17 * log1p(sum((x %*% d$mixing)^2) / 4),
  skew_normal = function(x, d) sum(dnorm(x, log = TRUE)) + pnorm(sum(x * d$slant), log.p = TRUE),
  poisson_rates = function(x, d) {
    1497 * log(x[1]) - x[1] + sum((d$y + 2) * log(x[-1])) - (1 + x[1]) * sum(x[-1])
  }
)

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
density <- densities[[arguments[2]]]
counts <- as.integer(arguments[3:6])
size <- counts[1]
labels <- paste0("x", seq_len(size))

data <- list()
for (file in list.files(folder, "\\.txt$")) {
  data[[sub("\\.txt$", "", file)]] <- drop(unname(as.matrix(read.table(file.path(folder, file)))))
}
log_posterior <- function(x, data) density(as.numeric(x), data)
stream <- file(file.path(folder, "draws.bin"), "rb")

set.seed(1)
for (run in seq_len(counts[4])) {
  chains <- coda::mcmc.list(lapply(seq_len(counts[2]), function(chain) {
    values <- readBin(stream, "double", size * counts[3])
    coda::mcmc(matrix(values, ncol = size, byrow = TRUE, dimnames = list(NULL, labels)))
  }))
  row <- log_posterior(chains[[1]][1, ], data)
  for (method in c("normal", "warp3")) {
    started <- sum(proc.time()[1:2])
    fit <- suppressWarnings(bridge_sampler(
      chains, log_posterior = log_posterior, data = data, method = method, silent = TRUE,
      lb = setNames(data$lower, labels), ub = setNames(data$upper, labels)
    ))
    row <- c(row, fit$logml, sum(proc.time()[1:2]) - started)
  }
  cat(sprintf("%.17g", row), "\n")
}
