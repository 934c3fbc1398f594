"""The NEBULA mixed model as a rival workflow."""

from scverdict.catalog import Step, Workflow

NEBULA = Step(
    "NEBULA-LN",
    "nebula_plugin.nebula:test",
    citation="He et al. 2021, Commun Biol 4:629",
    dense_bytes=40,
    whole_counts=True,
)
WORKFLOWS = [Workflow("NEBULA", NEBULA, input="samples", adjusted=True)]
