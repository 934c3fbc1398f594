"""Negative binomial regression whose cost, after one pass, does not depend on the number of cells."""
