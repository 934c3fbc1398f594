"""Benchmark suites: simulate, run, score."""
