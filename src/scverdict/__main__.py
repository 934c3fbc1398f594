"""`python -m scverdict`."""

from scverdict.cli import main

main(prog_name="scverdict")
