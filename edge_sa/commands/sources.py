"""The options of every command that reads recordings."""

import argparse
from pathlib import Path

from edge_sa.recording import Recording


def add_source_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `open_recording` reads."""


def open_recording(args: argparse.Namespace, path: Path) -> Recording:
    """Open a recording with the sources that were chosen."""
    return Recording(path)
