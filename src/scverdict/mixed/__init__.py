"""Mixed, the default test. docs/mixed.md gives the model in equations."""

from scverdict.mixed.conclusion import centred, conclude
from scverdict.mixed.effect import Effect
from scverdict.mixed.fitting import fit
from scverdict.mixed.model import Fit
from scverdict.mixed.sampling import thinned

__all__ = ["Effect", "Fit", "centred", "conclude", "fit", "thinned"]
