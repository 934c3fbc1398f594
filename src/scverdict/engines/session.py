"""One embedded R, and calls to the functions in `r/`. Only numbers go in, never a user's text."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array
from threadpoolctl import threadpool_limits

from scverdict.arrays import Floats, Matrix
from scverdict.errors import Skip

_SCRIPTS = Path(__file__).with_name("r")
_LIBRARY_PATH = "LD_LIBRARY_PATH"
_one_at_a_time = RLock()


def call(function: str, seed: int, **arguments: ArrayLike | Matrix | None) -> dict[str, Floats]:
    """Call a function of `r/` that returns a named list of numeric vectors and matrices.

    A cells × genes array here is a genes × cells matrix there, both ways, as the two share one layout in
    memory. Flags stay flags, other numbers become doubles, and an argument that is None is left out.
    """
    with _one_at_a_time:
        rinterface, scripts = _session()
        given = {name: _to_r(rinterface, value) for name, value in arguments.items() if value is not None}
        # R brings a BLAS of its own, which limits set before it started do not reach.
        with threadpool_limits(1):
            answer = scripts["quietly"](scripts[function], seed % 2**31, **given)
        parts = dict(zip(answer.names, answer, strict=True))
        if "skip" in parts:
            raise Skip(parts["skip"][0])
        if "error" in parts:
            raise RuntimeError(f"R stopped: {parts['error'][0].strip()}")
        return {name: np.array(part.memoryview()).T for name, part in parts.items()}


def package_versions(names: Iterable[str]) -> dict[str, str]:
    """The version of each of these R packages that is installed. The name "R" gives that of R itself."""
    with _one_at_a_time:
        scripts = _session()[1]
        versions = {name: str(scripts["installed_version"](name)[0]) for name in names}
    return {name: version for name, version in versions.items() if version}


def missing_packages(names: Iterable[str]) -> list[str]:
    """Those of the R packages that are not installed; `Skip` if R or rpy2 is not."""
    names = list(names)
    installed = package_versions(names)
    return [name for name in names if name not in installed]


def require_packages(*names: str) -> None:
    if missing := missing_packages(names):
        quoted = ", ".join(f'"{name}"' for name in missing)
        raise Skip(f"it needs {', '.join(missing)}: run BiocManager::install(c({quoted})) in R")


@cache
def _session() -> tuple[ModuleType, Any]:
    """rpy2's interface, and the R environment that holds the functions of `r/`."""
    try:
        from rpy2 import rinterface
        from rpy2.rinterface_lib import embedded

        if not embedded.isinitialized():
            # R would otherwise load any .RData that lies in the working directory.
            embedded.set_initoptions(("rpy2", "--quiet", "--no-save", "--no-restore"))
            # rpy2 exports R's library path, with which a child Python may load another's libpython.
            search_path = os.environ.get(_LIBRARY_PATH)
            rinterface.initr(interactive=False)
            os.environ.pop(_LIBRARY_PATH, None)
            os.environ.update({} if search_path is None else {_LIBRARY_PATH: search_path})
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "rpy2":
            raise Skip("the R engine needs rpy2: install R, then scverdict's extra 'r'") from error
        raise Skip(f"rpy2 cannot start R ({error}): install R, and put it on PATH or set R_HOME") from error
    base = rinterface.baseenv
    # Below the global environment, so that a notebook's own R variables mask nothing.
    scripts = base["new.env"](parent=base["as.environment"]("package:stats"))
    for path in sorted(_SCRIPTS.glob("*.R")):
        base["sys.source"](str(path), envir=scripts)
    return rinterface, scripts


def _to_r(rinterface: ModuleType, value: ArrayLike | Matrix) -> Any:
    array = value.toarray(order="C") if isinstance(value, csc_array) else np.asarray(value)
    if array.dtype == bool:
        return rinterface.BoolSexpVector(array.ravel().tolist())
    vector = rinterface.FloatSexpVector.from_memoryview(np.ascontiguousarray(array, float).ravel().data)
    if array.ndim == 2:
        vector.do_slot_assign("dim", rinterface.IntSexpVector(array.shape[::-1]))
    return vector
