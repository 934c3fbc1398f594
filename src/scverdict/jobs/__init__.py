"""The jobs that users run, each from its options to its files."""
