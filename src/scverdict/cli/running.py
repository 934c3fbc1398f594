"""How every command logs and ends."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from scverdict.errors import InputError, ReaderError

#: Exit statuses: a workflow crashed or the system refused something; the input or the options are wrong.
FAILED, BAD_INPUT = 1, 2


class _BadInput(click.ClickException):
    exit_code = BAD_INPUT


class _CurrentStderr(logging.Handler):
    """Follows `sys.stderr`, which the progress bar replaces while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


@contextmanager
def tell_user() -> Iterator[None]:
    """Log to stderr, and turn what is not a bug into one message and an exit status."""
    log, handler = logging.getLogger("scverdict"), _CurrentStderr()
    log.setLevel(logging.DEBUG if os.environ.get("SCVERDICT_DEBUG") else logging.INFO)
    log.addHandler(handler)
    try:
        yield
    except BrokenPipeError:
        raise
    except InputError as error:
        raise _BadInput(str(error)) from error
    except MemoryError as error:
        raise click.ClickException(f"Out of memory. {error}") from error
    except (OSError, ReaderError) as error:
        if log.isEnabledFor(logging.DEBUG):
            raise
        raise click.ClickException(str(error)) from error
    finally:
        log.removeHandler(handler)
