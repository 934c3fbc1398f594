"""Scores of a workflow's results, against truth or outside knowledge."""
