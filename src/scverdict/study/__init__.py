"""From files to checked counts and a design."""
