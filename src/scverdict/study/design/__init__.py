"""From a formula and hypotheses to the design of each cell type. Nothing here reads a count."""
