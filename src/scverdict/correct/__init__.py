"""Batch corrections and observation weights, one file each."""
