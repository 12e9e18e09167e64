"""The problem that a tree of text means."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from convexkit.errors import InputError
from convexkit.expressions import Constraint, Expression, Parameter, Variable, variables_of, walk
from convexkit.formats.typed.formulas import Formulas, at, look, spelling
from convexkit.formats.typed.grammar import Misread, Node, is_problem, tree
from convexkit.problem import Problem, maximize, minimize

_WHOLE = {"whole": "integer", "binary": "boolean"}
_MIRRORED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<", "==": "=="}


class Relation(NamedTuple):
    """With a plain number on the right. A word such as integer is an `op` with no right side."""

    left: Node
    op: Node
    right: Node | None
    label: Node | None = None


def parse(text: str) -> Problem:
    """A problem in scalars, typed as on a slide.

        maximize    x^a * y^(1-a)
        subject to  budget: p*x + q*y <= m
                    x > 0, y > 0
        given       0 < a < 1, p > 0, q > 0, m > 0

    Names after `given` are parameters, and the others variables. `x > 0` on a lone variable is its domain.
    """
    if not isinstance(text, str):
        raise InputError(f"parse was given a {type(text).__name__}; give it text, such as path.read_text().")
    with _placed(text := _with_newlines(text)):
        return _problem(tree(text, "problem"), ())


def parse_answer(text: str, names: Iterable[str]) -> Problem | Expression:
    """A problem or a formula in which these names are known, however they are spelt."""
    with _placed(text := _with_newlines(text)):
        if is_problem(text):
            return _problem(tree(text, "problem"), names)
        root = tree(text, "formula")
        return Formulas([root], names).formula(root)


def _with_newlines(text: str) -> str:
    return "\n".join(text.splitlines())


@contextmanager
def _placed(text: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError("The text nests too many brackets or powers; give its parts names.") from None
    except Misread as error:
        before = text[: error.at].split("\n")
        line, column = text.split("\n")[len(before) - 1].replace("\t", " "), len(before[-1])
        start = max(column - 50, 0)
        shown = "".join(c if c.isprintable() else " " for c in line[start : start + 100])
        place = f"Line {len(before)}, column {column + 1}: {error.message}."
        raise InputError(f"{place}\n    {shown}\n    {' ' * (column - start)}^") from None


def _problem(root: Node, names: Iterable[str]) -> Problem:
    parts: dict[str, tuple[Node, ...]] = defaultdict(tuple)
    for part in root.args[1:]:
        parts[part.kind] += part.args
    stated, data = list(_relations(parts["constraints"])), list(_relations(parts["given"], bare=True))
    listed = [node.text for node in (*parts["over"], *(relation.left for relation in data))]
    formulas = Formulas([root], [*names, *listed])
    _declare_parameters(formulas, data)
    stated = _declare_variables(formulas, stated)

    objective = formulas.formula(parts["objective"][0])
    constraints = _named([(relation, _constraint(formulas, relation)) for relation in stated], formulas)
    used = {
        look(leaf.name)
        for leaf in walk(objective, *(c.function for c in constraints.values()))
        if not leaf.args and hasattr(leaf, "name")
    }
    for node in (node for node in root.walk() if node.kind == "name"):
        name = look(node.text)
        if name not in used and (name in formulas.leaves or node in parts["over"]):
            raise Misread(node.at, f"{node.text} is declared, but no formula uses it")
        if parts["over"] and name in used - {*map(look, listed), "π"}:
            raise Misread(node.at, f"{node.text} is not among the unknowns; list it there, or after `given`")
    with at(root):
        problem = (minimize if root.args[0].text.lower().startswith("min") else maximize)(
            objective, constraints
        )
    # The unknowns come as they were listed, and x before y, which is the order of a picture's axes.
    order = [look(node.text) for node in parts["over"]] or [*"xyz"]
    first = [v for name in order for v in problem.variables.values() if look(v.name) == name]
    assert problem.statement is not None
    return (
        replace(problem.statement, variables=tuple(first)).problem()
        if len(first) == len(problem.variables)
        else problem
    )


def _relations(nodes: tuple[Node, ...], bare: bool = False) -> Iterator[Relation]:
    """Each link of each chain. In `x, y >= 0` the bare names share the relation that follows."""
    waiting: list[Node] = []
    lower: tuple[Node, ...] = ()  # the last item, if it may be the start of 0 <= x, y <= 1
    for item in nodes:
        if item.kind == "break":
            if item.text.strip() not in (",", "and", ", and"):
                yield from _alone(waiting, bare)
                waiting, lower = [], ()
            continue
        label = next(
            (part for part in item.args if part.kind == "label" and not part.text[1:-1].isdigit()), None
        )
        chain = [part for part in item.args if part.kind not in ("label", *_WHOLE)]
        words = [part for part in item.args if part.kind in _WHOLE]
        if len(chain) == 1 and not words:
            if chain[0].kind != "name" or label:
                raise Misread(item.at, "this is no constraint; expected <=, >= or = in it")
            waiting.append(chain[0])
            continue
        shape = [part.text[:1] if part.kind == "relation" else part.kind for part in chain]
        if lower and shape[:2] == ["name", "<"] and len(chain) == 3 and not _has_names(chain[2]):
            raise Misread(
                item.at, "this may or may not share the bound before it; give each name its own bounds"
            )
        if waiting and chain[0].kind != "name":
            yield from _alone(waiting, bare)
            waiting = []
        for first in (*waiting, chain[0]):
            for left, op, right in zip([first, *chain[2::2]], chain[1::2], chain[2::2], strict=False):
                if _has_names(right) and not _has_names(left):
                    left, op, right = right, Node(op.kind, op.at, _MIRRORED[op.text]), left
                yield Relation(left, op, right, label)
            yield from (
                Relation(first if first.kind == "name" else chain[min(2, len(chain) - 1)], word, None)
                for word in words
            )
        waiting, lower = [], item.args if shape[1:] == ["<", "name"] and not _has_names(chain[0]) else ()
    yield from _alone(waiting, bare)


def _alone(names: list[Node], allowed: bool) -> Iterator[Relation]:
    if names and not allowed:
        raise Misread(names[-1].at, "this is no constraint; expected <=, >= or = in it")
    return (Relation(name, Node("relation", name.at), None) for name in names)


def _has_names(node: Node) -> bool:
    return any(part.kind == "name" for part in node.walk())


def _declare_parameters(formulas: Formulas, data: list[Relation]) -> None:
    facts: dict[str, dict[str, float]] = defaultdict(dict)
    for left, op, right, label in data:
        if left.kind != "name" or label or op.kind in _WHOLE or (right is not None and _has_names(right)):
            raise Misread(
                left.at,
                "after `given`, a name is compared only with numbers, as in p > 0, 0 < a < 1 or m = 10; "
                "the cases say where more is needed",
            )
        known = facts[look(left.text)]
        with at(op):
            if right is not None:
                end = formulas.formula(right).evaluate()
                if op.text == "<=" or (op.text == ">=" and end != 0):
                    raise InputError("a parameter's bounds are strict, except for >= 0; write < or >")
                if known.setdefault(op.text, end) != end:
                    raise InputError(f"{left.text} is given twice")
            positive = known.get(">") == 0 and "<" not in known
            ends = (known.get(">", -math.inf), known.get("<", math.inf))
            between = ends if {"<", ">"} & {*known} and not positive else None
            formulas.leaves[look(left.text)] = Parameter(
                formulas.spellings[look(left.text)],
                (),
                known.get("=="),
                positive,
                ">=" in known,
                between=between,
            )


def _declare_variables(formulas: Formulas, stated: list[Relation]) -> list[Relation]:
    """Take out what is a domain: x > 0, and the words integer and binary."""
    domains: dict[str, dict[str, Any]] = defaultdict(dict)
    constraints = []
    for relation in stated:
        left, op, right, label = relation
        if op.text in ("<=", ">=", "=="):
            constraints.append(relation)
            continue
        lone = (
            left.kind == "name"
            and len(formulas.factors(left)) == 1
            and look(left.text) not in formulas.leaves
        )
        if op.kind in _WHOLE and not lone:
            raise Misread(op.at, f"only a variable can be {op.text}")
        if right is not None and not (
            lone and op.text == ">" and right.kind == "number" and not formulas.formula(right).evaluate()
        ):
            raise Misread(op.at, "only x > 0, on a lone variable, may be strict; write <= or >=")
        if label:
            raise Misread(label.at, "a domain has no multiplier to name; write >= for a constraint")
        word = "positive" if right is not None else _WHOLE[op.kind]
        domains[look(left.text)][word] = True
    formulas.leaves |= {name: Variable(formulas.spellings[name], **words) for name, words in domains.items()}
    return constraints


def _constraint(formulas: Formulas, relation: Relation) -> Constraint:
    assert relation.right is not None
    with at(relation.op):
        constraint = Constraint(
            formulas.formula(relation.left), relation.op.text, formulas.formula(relation.right)
        )
    if not variables_of(constraint.function):
        raise Misread(
            relation.left.at, "this constraint has no variable; facts about parameters go after `given`"
        )
    return constraint


def _named(constraints: list[tuple[Relation, Constraint]], formulas: Formulas) -> dict[str, Constraint]:
    """As for a list, lambda_1, … and nu_1, …; and a label on several constraints is numbered likewise."""
    labels = [relation.label for relation, _ in constraints if relation.label]
    taken = {*formulas.leaves, *(look(label.text.strip("()")) for label in labels)}
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    named: dict[str, Constraint] = {}
    for relation, constraint in constraints:
        label = relation.label
        name = (
            spelling(label.text.strip("()")) if label else "nu" if constraint.kind == "equality" else "lambda"
        )
        if label is None or labels.count(label) > 1:
            name = next(f"{name}_{k}" for k in numbers[name] if look(f"{name}_{k}") not in taken)
        elif name in named or look(name) in formulas.leaves:
            raise Misread(
                label.at, f"the name {name} is taken; a constraint and its multiplier need their own"
            )
        named[name] = constraint
    return named
