"""Finding users' files inside a task. The other side is workflows/support/inputs.nf."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scverdict.errors import InputError
from scverdict.study.read.files import STAGED


@contextmanager
def staged(sources: list[dict[str, Any]]) -> Iterator[None]:
    """Let the readers open each source by the name that the user gave, and name it so in any refusal."""
    for position, source in enumerate(sources):
        folder = Path("sources", str(position))
        for name, link in source["links"].items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(Path("staged", str(link["number"])).absolute())
        if not source["links"]:
            (folder / source["name"]).mkdir(parents=True)
        STAGED[source["given"], source["listed"]] = folder / source["name"]

    def as_given(match: re.Match[str]) -> str:
        return "".join(re.findall(r".*/", sources[int(match[1])]["given"].rstrip("/")))

    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r"\bsources/(\d+)/", as_given, str(error))) from error
