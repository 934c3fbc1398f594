"""The Python side of the Nextflow pipeline: what each of its tasks does."""
