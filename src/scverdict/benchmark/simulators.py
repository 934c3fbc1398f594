"""The simulators that a suite can name."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from scverdict.errors import unknown
from scverdict.simulate.limits import parse_settings

#: The name under which a suite takes a real study as it is.
REAL = "none"


@dataclass(frozen=True)
class Simulator:
    """The module's `simulate(settings, seed)` takes a `Source` too, if it starts from real cells."""

    module: str
    settings_class: str
    needs_data: bool = False
    r_module: str | None = None

    def settings(self, given: dict[str, Any]) -> Any:
        return parse_settings(resolve_name(f"{self.module}:{self.settings_class}"), given)

    def function(self, engine: str) -> Any:
        return resolve_name(f"{(engine == 'r' and self.r_module) or self.module}:simulate")


SIMULATORS = {
    "splatter": Simulator(
        "scverdict.simulate.splatter", "SplatterSettings", r_module="scverdict.engines.splatter"
    ),
    "li": Simulator("scverdict.simulate.li", "LiSettings"),
    "donors": Simulator("scverdict.simulate.donors", "DonorSettings"),
    "cell_split": Simulator("scverdict.simulate.cell_split", "CellSplitSettings", needs_data=True),
    "donor_split": Simulator("scverdict.simulate.donor_split", "DonorSplitSettings", needs_data=True),
}


def simulator(name: str) -> Simulator:
    if name not in SIMULATORS:
        raise unknown("simulator", name, [*SIMULATORS, REAL])
    return SIMULATORS[name]
