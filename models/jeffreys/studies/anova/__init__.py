"""Analysis of variance, with covariates and random factors."""
