"""Which code a task runs, for cache keys. Run as a module, it prints the digest."""

import hashlib
import json
import sys
from importlib.metadata import distributions

from scverdict import catalog
from scverdict.run.provenance import code_digest, r_versions


def environment_digest(engine: str = "native") -> str:
    """Of the package, its plug-ins, and every library: installing an extra turns a skip into a result."""
    libraries = sorted(f"{library.name} {library.version}" for library in distributions())
    originals = r_versions(catalog.all_workflows().values()) if engine == "r" else {}
    return hashlib.sha256(json.dumps([code_digest(), sys.prefix, libraries, originals]).encode()).hexdigest()


if __name__ == "__main__":
    print(environment_digest())
