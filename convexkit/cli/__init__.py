"""The command line. `commands` declares it and loads nothing heavy, so that --help answers at once."""

import io
import json
import os
import sys
from collections.abc import Sequence

from convexkit.cli.commands import app
from convexkit.interrupts import lingering


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with 0 if its answer is established, 1 if it is not, and 2 for bad input."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Formulas and users' labels need more than ASCII.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="convexkit")
    except SystemExit as stop:  # Typer has told people of a misused option; a program asked for an object.
        message = getattr(stop.__context__, "format_message", None)
        if message and "--json" in (sys.argv if arguments is None else arguments):
            print(json.dumps({"error": message(), "notes": []}))
        if arguments is None and lingering():  # Python would wait for the step that was left unfinished.
            sys.stdout.flush()
            os._exit(int(stop.code or 0))
        raise
