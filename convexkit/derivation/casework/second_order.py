"""What a KKT point is, by the Hessian of L on the critical cone."""

from __future__ import annotations

from functools import partial
from itertools import combinations

import numpy as np
import scipy.linalg
import sympy
from sympy import Matrix

from convexkit.derivation.casework.equations import solutions
from convexkit.derivation.casework.facts import NONZERO, Facts
from convexkit.derivation.casework.products import approximate
from convexkit.derivation.casework.system import System
from convexkit.derivation.casework.worksheet import Case, SecondOrder
from convexkit.derivation.casework.writing import neat
from convexkit.expressions.signs import NEGATIVE, POSITIVE, ZERO, Sign

SHOWN = 6  # rows of a bordered Hessian
_KINDS = {1: "minimum", -1: "maximum"}


def second_order(system: System, case: Case, facts: Facts) -> SecondOrder | None:
    """At a KKT point. A multiplier that is not 0 as a formula counts as positive."""
    assert case.primal is not None and case.dual is not None
    prices = {row: case.dual[row.name] for row in system.rows}
    values = {x: case.primal[name] for name, x in system.primal.items()}
    values |= {row.multiplier: price for row, price in prices.items()}
    if ZERO in facts.known.values() or any(facts.tidy(wall.f, values) == 0 for wall in system.walls):
        return None  # a coincidence of parameters, or a point on the edge of the domain
    priced = [row for row in system.inequalities if prices[row] != 0]
    weak = [row for row in system.inequalities if prices[row] == 0 and facts.tidy(row.f, values) == 0]
    strong, n = [*priced, *system.equalities], len(system.x)

    def at(formulas: Matrix) -> Matrix:
        return formulas.applyfunc(lambda f: neat(f, facts, values))

    slope = Matrix(system.gradients[None])
    for row in strong:
        slope += system.direction * row.multiplier * Matrix(system.gradients[row])
    H = at(slope.jacobian(system.x)) if n else Matrix()
    J, W = (
        at(Matrix(len(rows), n, [s for row in rows for s in system.gradients[row]]))
        for rows in (strong, weak)
    )

    if (basis := null_space(J, facts)) is None:
        return None
    R, sides = (
        (basis.T * H * basis).applyfunc(partial(neat, facts=facts)),
        (W * basis).applyfunc(partial(neat, facts=facts)),
    )
    taken = inertia(R, facts)
    if len(weak) > 1 and taken not in (POSITIVE, NEGATIVE):  # one inequality leaves each d or −d in the cone
        taken = None if R.free_symbols or sides.free_symbols else _on_the_cone(R, sides)

    # That L curves up on the cone suffices. That it curves down rules a minimum out only at a regular point.
    own, tight = system.direction, [*strong, *weak]
    regular = all(map(system.is_affine, tight)) or J.col_join(W).rank(
        iszerofunc=lambda f: facts.tidy(f) == 0
    ) == len(tight)
    if taken is not None and taken <= {own}:
        kind: str | None = _KINDS[own]
    elif taken == {-own} and not priced:
        kind = _KINDS[-own]
    else:
        kind = "saddle" if taken and regular and -own in taken and (priced or own in taken) else None

    bordered = Matrix(sympy.BlockMatrix([[sympy.zeros(J.rows), J], [J.T, H]])) if J.rows else H
    orders = range(2 * J.rows + 1, bordered.rows + 1) if bordered.rows <= SHOWN else ()
    minors = tuple(neat(bordered[:k, :k].det("berkowitz"), facts) for k in orders)
    return SecondOrder(
        kind,
        taken,
        basis.as_immutable(),
        sides.as_immutable(),
        R.as_immutable(),
        bordered.as_immutable(),
        minors,
    )


def null_space(J: Matrix, facts: Facts) -> Matrix | None:
    """A basis, as columns. None if the rank of J depends on the parameters."""
    d = [sympy.Dummy(f"d{k:02}") for k in range(J.cols)]
    span, *others = solutions([*(J * Matrix(d))], d, facts)
    entries = [neat(span.values[u].diff(t), facts) for u in d for t in span.free]
    return None if others else Matrix(len(d), len(span.free), entries)


def inertia(H: Matrix, facts: Facts) -> Sign | None:
    """The signs of a symmetric matrix's eigenvalues, by completing squares; None if they stay open."""
    H = H.applyfunc(facts.tidy)
    if H.is_zero_matrix or not H.rows:
        return ZERO if H.rows else frozenset()
    for k in range(H.rows):
        if (pivot := facts.sign(H[k, k])) in (POSITIVE, NEGATIVE):
            rest = inertia((H - H[:, k] * H[k, :] / H[k, k]).minor_submatrix(k, k), facts)
            return None if rest is None else pivot | rest
    pairs = combinations(range(H.rows), 2)
    mixed = any(facts.sign(H[i, i] * H[j, j] - H[i, j] ** 2) == NEGATIVE for i, j in pairs)
    return NONZERO if mixed else None


def _on_the_cone(R: Matrix, sides: Matrix) -> Sign:
    """The signs of tᵀRt where sides·t ≤ 0. Its extremes on the sphere are eigenvectors of R on some face."""
    A, B = (np.array(M.applyfunc(approximate).tolist(), float).reshape(M.shape) for M in (R, sides))
    B = B[B.any(axis=1)] / np.linalg.norm(B[B.any(axis=1)], axis=1, keepdims=True)
    taken = set()
    for rows in (list(rows) for k in range(len(B) + 1) for rows in combinations(range(len(B)), k)):
        face = scipy.linalg.null_space(B[rows]) if rows else np.eye(len(A))
        values, vectors = np.linalg.eigh(face.T @ A @ face)
        for value, slopes in zip(values, (B @ face @ vectors).T, strict=True):
            if np.all(slopes <= 1e-12) or np.all(slopes >= -1e-12):
                taken.add(int(np.sign(value)) if abs(value) > 1e-9 * np.abs(A).max() else 0)
    return frozenset(taken)
