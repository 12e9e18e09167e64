"""The PROBLEM and POINT of a command."""

import difflib
import json
import math
import re
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

import convexkit as ck
from convexkit.cli.running import Note
from convexkit.errors import InputError
from convexkit.formats import as_problem
from convexkit.formats.files import read_text
from convexkit.formats.foreign import is_model
from convexkit.formats.points import read_values
from convexkit.problem import Problem

POINT = {"format": "convexkit.point", "version": 1}


def load_problem(source: str, note: Note, *, symbolic: bool = False) -> Problem:
    """A registered name (on its sample data unless `symbolic`), a model or text file, or file.py:name."""
    script, _, name = source.rpartition(":")
    if script.endswith(".py") or source.endswith(".py"):
        return _from_script(*((script, name) if script.endswith(".py") else (source, "")))
    if Path(source).exists() and not (Path(source).is_dir() and source in ck.problems.names()):
        return _from_text(source) if source.lower().endswith(".txt") else ck.read(source)
    if source not in (names := ck.problems.names()):
        close = difflib.get_close_matches(source, names) or [name for name in names if source in name]
        raise InputError(
            f"{source}: is neither a file nor a registered problem; "
            + (f"did you mean {close[0]}?" if close else "`convexkit list` names those")
        )
    if symbolic:
        return ck.problems.get(source)
    problem = ck.problems.example(source)
    if problem.parameters:
        note(f"{source} is taken on its sample data")
    return problem


def _from_text(path: str) -> Problem:
    """A problem as on a slide, unless the file holds MPS."""
    if re.search(r"^ROWS\s*$", read_text(path, errors="replace"), re.MULTILINE | re.IGNORECASE):
        return ck.read(path)
    text = read_text(path)
    try:
        return ck.parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _from_script(path: str, name: str) -> Problem:
    """Run a user's file, as an import would, and take a problem from it or a function that returns one."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    sys.path.insert(0, str(Path(path).resolve().parent))
    namespace = _users_code(path, runpy.run_path, path)
    problems = [key for key, value in namespace.items() if is_model(value)]
    if not name and len(problems) == 1:
        (name,) = problems
    if name not in namespace:
        found = (
            f"its problems are {', '.join(problems)}"
            if problems
            else "it defines no problem at its top level"
        )
        raise InputError(f"{path}: {f'has no {name!r}' if name else f'write {path}:NAME'}; {found}")
    return as_problem(_users_code(path, namespace[name]) if callable(namespace[name]) else namespace[name])


def _users_code(path: str, function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise InputError(f"{path}{where}: {type(error).__name__}: {error}") from error


def load_point(path: Path) -> dict[str, Any]:
    """The fields of a point's file. A bare object of variables, or a solver's file, is its `primal`."""

    def whole(digits: str) -> int:
        if math.isinf(float(digits)):
            raise InputError(
                f"{path}: holds a number of {len(digits):,} digits, which is too large for a float"
            )
        return int(digits)

    if not (text := read_text(path)).lstrip().startswith(("{", "[")) and path.suffix.lower() != ".json":
        return {"primal": read_values(text, str(path))}
    try:
        point = json.loads(text, parse_int=whole)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: is not JSON ({error})") from None
    if not isinstance(point, dict):
        raise InputError(f'{path}: expected an object like {{"primal": {{"x": [1, 2]}}}}')
    if "format" not in point and "status" not in point and not isinstance(point.get("primal"), dict):
        return {"primal": point}
    if point.get("format", POINT["format"]) != POINT["format"]:
        raise InputError(
            f"{path}: has the format {point['format']!r}, and is not a point as `solve --out` writes"
        )
    if point.get("version", POINT["version"]) != POINT["version"]:
        raise InputError(
            f"{path}: has version {point['version']!r} of the point format, and this release reads "
            f"version {POINT['version']}; upgrade convexkit"
        )
    for part in ("primal", "dual", "ray"):
        if not isinstance(point.get(part), dict | None):
            raise InputError(f"{path}: {part!r} must be an object from names to numbers or arrays")
    if point.get("primal") is None and not (point.get("status") == "infeasible" and point.get("dual")):
        raise InputError(f"{path}: holds no point to check")
    return point
