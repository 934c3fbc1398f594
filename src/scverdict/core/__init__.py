"""The types and kernels that every other folder builds on. It imports none of them."""
