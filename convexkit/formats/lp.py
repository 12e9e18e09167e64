"""Files in CPLEX's LP format, which HiGHS parses."""

import re
import tempfile
from pathlib import Path
from typing import Any

from convexkit.errors import InputError

_START = re.compile(r"(?:\s|\\\*(?s:.*?)\*\\|\\[^\n]*+)*+(?:min|max)(?:imi[sz]e|imum)?\b", re.IGNORECASE)


def is_lp(text: str) -> bool:
    """Whether its first word, after any comments, is the objective's sense."""
    return _START.match(text) is not None


def parse(text: str, source: str) -> Any:
    """A highspy.Highs that holds the model. What HiGHS would ignore with a warning is refused."""
    import highspy

    highs: Any = highspy.Highs()
    log: list[str] = []
    highs.setOptionValue("log_to_console", False)
    highs.setOptionValue("small_matrix_value", 1e-12)  # the least that it allows
    highs.setOptionValue("large_matrix_value", highspy.kHighsInf)
    highs.cbLogging.subscribe(lambda event: log.append(event.message))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.lp")  # it goes by the suffix
        path.write_text(text, "utf-8")
        failed = highs.readModel(str(path)) == highspy.HighsStatus.kError
    faults = [line for line in log if line.startswith("ERROR") or re.match("WARNING.*ignored", line)]
    if failed or faults:
        raise InputError(_located(faults[0] if faults else "HiGHS cannot read it", source))
    if not highs.getNumCol():
        raise InputError(f"{source}: has no variables")
    return highs


def _located(message: str, source: str) -> str:
    cause = re.sub(r"^\w+:\s+", "", message.partition("\n")[0])
    if "below tolerance" in cause:
        return f"{source}: has a coefficient of 1e-12 or less, which HiGHS drops; save the model as MPS"
    cause = cause.replace("is ignored", "would be ignored")
    if cause.startswith("quadratic constraints"):
        cause = "quadratic constraints are read only from MPS; save the model as that"
    line, advice = re.search(r"\.lp:(\d+):", message), re.search(r"= help: (.*)", message)
    return f"{source}{f', line {line[1]}' if line else ''}: {cause:.200}{f'; {advice[1]}' if advice else ''}"
