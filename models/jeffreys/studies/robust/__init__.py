"""A t test that averages over unequal variances and heavy tails."""
