"""The R originals, through rpy2."""
