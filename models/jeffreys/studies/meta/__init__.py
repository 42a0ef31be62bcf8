"""Meta-analysis, averaged over heterogeneity, publication bias and moderators."""
