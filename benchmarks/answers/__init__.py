"""The figures of docs/evidence/answers.md. Run each as in `python -m answers.gene_sets`, from benchmarks/."""
