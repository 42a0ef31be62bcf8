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
