"""An analysis in Python: its tables, its figures, and its way into an AnnData."""
