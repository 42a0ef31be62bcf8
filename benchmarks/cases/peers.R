# Plain Gibbs samplers for the latent-normal rank tests, with a Cauchy prior on delta as a mixture over g.
truncated <- function(mean, lower, upper) {
  mean + qnorm(runif(1, pnorm(lower - mean), pnorm(upper - mean)))
}

draw_delta <- function(total, weight, g) {
  variance <- 1 / (weight + 1 / g)
  rnorm(1, variance * total, sqrt(variance))
}

mann_whitney <- function(x, y, sweeps) {
  ranks <- rank(c(x, y))
  side <- rep(c(0.5, -0.5), c(length(x), length(y)))
  z <- qnorm(ranks / (length(ranks) + 1))
  delta <- numeric(sweeps + 1)
  for (sweep in seq_len(sweeps)) {
    for (i in seq_along(z)) {
      z[i] <- truncated(side[i] * delta[sweep], max(-Inf, z[ranks < ranks[i]]), min(Inf, z[ranks > ranks[i]]))
    }
    g <- 1 / rgamma(1, 1, (delta[sweep]^2 + 0.5) / 2)
    delta[sweep + 1] <- draw_delta(sum(side * z), length(z) / 4, g)
  }
  delta
}

signed_rank <- function(x, sweeps) {
  ranks <- rank(abs(x))
  side <- ifelse(x < 0, -1, 1)
  size <- qnorm(0.5 + ranks / (length(ranks) + 1) / 2)
  delta <- numeric(sweeps + 1)
  for (sweep in seq_len(sweeps)) {
    for (i in seq_along(size)) {
      size[i] <- truncated(side[i] * delta[sweep], max(0, size[ranks < ranks[i]]), min(Inf, size[ranks > ranks[i]]))
    }
    g <- 1 / rgamma(1, 1, (delta[sweep]^2 + 0.5) / 2)
    delta[sweep + 1] <- draw_delta(sum(side * size), length(size), g)
  }
  delta
}

# The rest give a log marginal likelihood as RoBTT and RoBMA do, from MCMC draws and bridge sampling.
# `priors` and `fixed` are lines of JAGS code, named by their parameter, and `free` says which of them to use.
bridge_jags <- function(priors, fixed, free, likelihood, data, log_density, lower = c(), upper = c()) {
  labels <- names(priors)[free == 1]
  code <- paste(c("model {", priors[labels], fixed[setdiff(names(fixed), labels)], likelihood, "}"), collapse = "\n")
  model <- suppressWarnings(jags.model(textConnection(code), data, n.chains = 2, n.adapt = 500, quiet = TRUE))
  draws <- coda.samples(model, labels, 2000, progress.bar = "none")
  bounds <- function(given, default) sapply(varnames(draws), function(k) if (k %in% names(given)) given[[k]] else default)
  bridge_sampler(
    draws, log_posterior = function(p, data) log_density(as.list(p)), data = NULL,
    lb = bounds(lower, -Inf), ub = bounds(upper, Inf), silent = TRUE
  )$logml
}

# Normal errors enter by their sufficient statistics, so that JAGS's time does not grow with the data.
two_groups <- function(x, y, effect, unequal = 0, heavy = 0) {
  n <- c(length(x), length(y))
  means <- c(mean(x), mean(y))
  squares <- c(var(x), var(y)) * (n - 1)
  likelihood <- c(
    "for (k in 1:2) { m[k] <- mu + (1.5 - k) * delta * exp(s); share[k] <- ifelse(k == 1, 1 - rho, rho)",
    "  v[k] <- exp(2 * s) * share[k] * sum(n) / inprod(n, share) }",
    if (heavy) c(
      "for (i in 1:n[1]) { x[i] ~ dt(m[1], (e + 2) / e / v[1], e + 2) }",
      "for (i in 1:n[2]) { y[i] ~ dt(m[2], (e + 2) / e / v[2], e + 2) }"
    ) else "for (k in 1:2) { means[k] ~ dnorm(m[k], n[k] / v[k]); squares[k] ~ dgamma((n[k] - 1) / 2, 0.5 / v[k]) }"
  )
  log_density <- function(p) {
    delta <- if (effect) p$delta else 0
    share <- if (unequal) c(1 - p$rho, p$rho) else c(0.5, 0.5)
    m <- p$mu + c(0.5, -0.5) * delta * exp(p$s)
    v <- exp(2 * p$s) * share * sum(n) / sum(n * share)
    prior <- effect * dcauchy(delta, 0, sqrt(0.5), log = TRUE)
    if (!heavy) return(prior - sum(n * log(2 * pi * v) + (squares + n * (means - m)^2) / v) / 2)
    scale <- sqrt(v * p$e / (p$e + 2))
    prior - p$e + sum(dt((c(x, y) - rep(m, n)) / rep(scale, n), p$e + 2, log = TRUE)) - sum(n * log(scale))
  }
  bridge_jags(
    c(mu = "mu ~ dunif(-100, 100)", s = "s ~ dunif(-10, 10)", delta = "delta ~ dt(0, 2, 1)",
      rho = "rho ~ dunif(0, 1)", e = "e ~ dexp(1)"),
    c(delta = "delta <- 0", rho = "rho <- 0.5"), c(1, 1, effect, unequal, heavy), likelihood,
    list(x = x, y = y, n = n, means = means, squares = squares), log_density, c(rho = 0, e = 0), c(rho = 1)
  )
}

two_proportions <- function(k, n, effect) {
  log_density <- function(p) {
    psi <- if (effect) p$psi else 0
    sum(dbinom(k, n, plogis(p$beta + c(0.5, -0.5) * psi), log = TRUE), dnorm(unlist(p), log = TRUE))
  }
  bridge_jags(
    c(beta = "beta ~ dnorm(0, 1)", psi = "psi ~ dnorm(0, 1)"), c(psi = "psi <- 0"), c(1, effect),
    "for (i in 1:2) { k[i] ~ dbin(ilogit(beta + (1.5 - i) * psi), n[i]) }",
    list(k = as.vector(k), n = as.vector(n)), log_density
  )
}

# The precision 1 / tau has a gamma prior, so that tau's is InverseGamma(1, 0.15).
meta_analysis <- function(y, se, effect, random) {
  log_density <- function(p) {
    mu <- if (effect) p$mu else 0
    sum(dnorm(y, mu, sqrt(se^2 + if (random) p$inverse^-2 else 0), log = TRUE)) +
      effect * dcauchy(mu, 0, sqrt(0.5), log = TRUE) + if (random) dexp(p$inverse, 0.15, log = TRUE) else 0
  }
  bridge_jags(
    c(mu = "mu ~ dt(0, 2, 1)", inverse = "inverse ~ dexp(0.15); tau <- 1 / inverse"),
    c(mu = "mu <- 0", inverse = "tau <- 0"), c(effect, random),
    "for (i in 1:length(y)) { y[i] ~ dnorm(mu, 1 / (se[i]^2 + tau^2)) }",
    list(y = y, se = se), log_density, c(inverse = 0)
  )
}
