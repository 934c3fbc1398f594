"""Checks that cells are cells and replicates are replicates. Each stops with the option that goes on."""
