"""The commands that take a PROBLEM, each a thin call of the verb of its name."""

import json
from pathlib import Path
from typing import Any

import convexkit as ck
from convexkit.cli.inputs import POINT, load_point, load_problem
from convexkit.cli.running import Note, Outcome, working
from convexkit.errors import InputError
from convexkit.formats.files import replacing
from convexkit.formats.points import by_owner

_SETTLED = ("optimal", "infeasible", "unbounded")


def names(note: Note) -> Outcome:
    from convexkit.problems.registry import summary

    summaries = {name: summary(name) for name in ck.problems.names()}
    width = max(map(len, summaries))
    text = "\n".join(f"{name:{width}}  {line}".rstrip() for name, line in summaries.items())
    return Outcome(text, {"problems": list(summaries), "summaries": summaries})


def dual(
    note: Note, *, problem: str, relax: list[str] | None, eliminate: list[str] | None, out: Path | None
) -> Outcome:
    if out and out.suffix.lower() in (".html", ".htm"):
        raise InputError(f"--out {out}: dual writes .tex, .json or text; `convexkit explain` writes a page")
    with working(f"Deriving the dual of {problem}"):
        primal = load_problem(problem, note, symbolic=True)
        derived = ck.dual(primal, relax=relax or None, eliminate=eliminate or ())
    outcome = derivation(primal, derived)
    if out:
        forms = {".tex": f"\\[\n{outcome.facts['latex']}\n\\]", ".json": json.dumps(outcome.facts)}
        _write(out, forms.get(out.suffix.lower(), outcome.text))
    return outcome


def solve(
    note: Note, *, problem: str, solver: str | None, tol: float, time_limit: float | None, out: Path | None
) -> Outcome:
    with working(f"Solving {problem}"):
        solution = ck.solve(load_problem(problem, note), solver=solver, tol=tol, time_limit=time_limit)
    facts = solution.to_dict()
    if out:
        point = POINT | {name: facts[name] for name in ("status", "value", "primal", "dual", "ray")}
        _write(out, json.dumps(point))
    text = str(solution) if solution.report is None else f"{solution}\n\n{solution.report}"
    return Outcome(text, facts, solution.status in _SETTLED)


def check(note: Note, *, problem: str, point: Path, tol: float) -> Outcome:
    from convexkit.checks import check_infeasible, check_unbounded

    given = load_point(point)
    with working(f"Checking {point}"):
        loaded = load_problem(problem, note)
        given |= {
            part: by_owner(loaded, given.get(part), part == "dual") for part in ("primal", "dual", "ray")
        }
        if given.get("status") == "infeasible" and given.get("dual"):
            claim, verdict = "infeasible", check_infeasible(loaded, given["dual"], tol)
        elif given.get("ray"):
            claim, verdict = "unbounded", check_unbounded(loaded, given["primal"], given["ray"], tol)
        else:
            report = ck.check(loaded, given["primal"], given.get("dual"), tol=tol)
            return Outcome(str(report), report.to_dict(), bool(report))
    return Outcome(
        f"Is it {claim}? {verdict}", {claim: verdict.holds, "reason": verdict.reason}, bool(verdict)
    )


def prove(note: Note, *, problem: str, time_limit: float | None, out: Path | None) -> Outcome:
    with working(f"Proving bounds for {problem}"):
        certificate = ck.prove(load_problem(problem, note), time_limit=time_limit)
    if out:
        certificate.save(out)
    return _bounds(certificate)


def verify(note: Note, *, problem: str, certificate: Path) -> Outcome:
    if not certificate.is_file():
        raise InputError(f"{certificate}: no such file")
    with working(f"Verifying {certificate}"):
        return _bounds(ck.verify(load_problem(problem, note), certificate))


def explain(note: Note, *, problem: str, relax: list[str] | None, out: Path | None) -> Outcome:
    with working(f"Explaining {problem}"):
        story = ck.explain(load_problem(problem, note), relax=relax or None)
        if out:
            story.save(out)
    settled = story.solution is None or story.proved or story.solution.status in _SETTLED
    return Outcome(str(story), story.to_dict(), settled)


def derivation(primal: Any, derived: Any) -> Outcome:
    parts = {"Primal": primal, "Derivation": derived.steps, "Dual": derived}
    facts = {
        "primal": str(primal),
        "steps": [
            {"rule": step.rule, "reason": step.reason, "result": str(step.result)} for step in derived.steps
        ],
        "dual": str(derived),
        "latex": ck.latex(derived),
        "variables": list(derived.variables),
        "closed_form": derived.closed_form,
    }
    return Outcome("\n\n".join(section(title, part) for title, part in parts.items()), facts)


def section(title: str, body: object) -> str:
    return f"{title}\n{'─' * len(title)}\n{body}"


def _bounds(certificate: Any) -> Outcome:
    finite = max(abs(certificate.lower), abs(certificate.upper)) < float("inf")
    return Outcome(str(certificate), certificate.to_dict(), certificate.infeasible or finite)


def _write(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")
