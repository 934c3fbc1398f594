"""The questions that follow a list of genes. Each takes donors as the replicates."""

#: The tables that stand beside the report. Any others go into evaluation/.
TABLES = ("proportions", "responses", "response_sizes", "subtypes", "variance")
