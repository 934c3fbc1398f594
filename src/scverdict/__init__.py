"""Differential expression in single-cell RNA-seq across batches and donors."""
