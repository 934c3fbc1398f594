"""Planning and running workflows, and writing their results."""
