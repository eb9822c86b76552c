"""Silence for libraries that print their complaints."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

STDERR = 2


@contextmanager
def quiet() -> Iterator[None]:
    """Discard what is printed, by Python or by C."""
    saved, nothing = os.dup(STDERR), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nothing, STDERR)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        os.dup2(saved, STDERR)
        os.close(saved)
        os.close(nothing)
