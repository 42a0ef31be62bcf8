"""Linear regression, and its averages over very many models."""
