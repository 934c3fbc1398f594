"""Tests of differential expression, one file each."""
