"""Mixed, the default test. docs/mixed.md gives the model in equations."""

from scverdict.mixed.conclusion import conclude
from scverdict.mixed.fitting import fit
from scverdict.mixed.model import Effect, Fit
from scverdict.mixed.sampling import thinned

__all__ = ["Effect", "Fit", "conclude", "fit", "thinned"]
