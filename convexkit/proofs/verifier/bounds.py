"""The two halves of a proof: the value of a feasible point, and weak duality."""

from dataclasses import dataclass
from itertools import repeat
from operator import is_

import numpy as np

from convexkit import deadline
from convexkit.proofs.verifier.numbers import (
    ONE,
    ZERO,
    Number,
    Unproved,
    clearing_factor,
    scaled,
    sums,
    zeros,
)
from convexkit.proofs.verifier.operators import Operator
from convexkit.proofs.verifier.polynomials import Polynomials, total
from convexkit.proofs.verifier.program import Program
from convexkit.proofs.verifier.semidefinite import is_semidefinite

Arrays = list[np.ndarray]  # a flat array of rationals for each variable, or for each block


@dataclass(frozen=True)
class Dual:
    """Multipliers for every block, and a minimiser of the Lagrangian's curved unknowns.

    An entry that is None is left for the verifier to solve for. With `ray`, the objective is dropped.
    """

    multipliers: Arrays
    anchor: np.ndarray
    ray: bool = False


def evaluate(program: Program, point: Arrays) -> np.ndarray:
    """All the unknowns at a point."""
    z = zeros(program.size)
    z[0] = ONE
    _check_sizes("point", point, [index.size for index in program.variables.values()])
    for index, values in zip(program.variables.values(), point, strict=True):
        z[index.ravel()] = values
    for step in program.definitions:
        deadline.enforce()
        z[step.index.ravel()] = np.ravel(step.function(*(a.at(z) for a in step.arguments)))
    return z


def feasible_value(program: Program, point: Arrays) -> Number:
    """The objective at the point, which must be exactly feasible."""
    z = evaluate(program, point)
    if any(value.q != 1 for value in z[program.integers]):
        raise Unproved("the point has a fraction for an integer variable")
    for name, block in program.blocks.items():
        deadline.enforce()
        if block.stated and not block.cone.contains(block.rows.at(z)):
            raise Unproved(f"the point does not satisfy {name}")
    return program.objective.at(z).item()


def curved(program: Program) -> np.ndarray:
    """The unknowns that occur in a product, in order."""
    everything = [program.objective, *(block.rows for block in program.blocks.values())]
    return np.unique(np.concatenate([index[p.left > 0] for p in everything for index in (p.left, p.right)]))


def dual_value(program: Program, dual: Dual) -> Number:
    """A lower bound on L = objective − Σ y·rows, which lies below the objective at every feasible point.

    L lies above an affine function. If all of its slopes vanish, its constant is the bound.
    """
    slope = slopes(program, dual)
    for (name, block), values in zip(program.blocks.items(), dual.multipliers, strict=True):
        y = _given(values)
        _solve_for(y, slope, block.rows, _missing(values))
        if not block.cone.dual_contains(y.reshape(block.rows.shape)):
            raise Unproved(f"the multipliers of {name} lie outside the dual cone")
    if not (slope[1:] == ZERO).all():
        raise Unproved("the Lagrangian is not stationary, so it is not shown to be bounded")
    return slope[0]


def slopes(program: Program, dual: Dual) -> np.ndarray:
    """The coefficients of an affine function of z that lies below L, with missing multipliers at zero."""
    blocks, y = program.blocks.values(), list(map(_given, dual.multipliers))
    _check_sizes("multipliers", y, [block.rows.size for block in blocks])
    factor = clearing_factor(np.concatenate([[], *y]))
    parts = [block.rows.weighted(scaled(part, -factor)) for block, part in zip(blocks, y, strict=True)]
    L = total([Polynomials.constant(0.0) if dual.ray else program.objective * factor, *parts])
    linear, quadratic = L.terms(L.left == 0), L.terms(L.left > 0).collected() * (ONE / factor)
    slope = scaled(sums(linear.right, linear.coefficient, program.size), ONE / factor)

    index, anchor = curved(program), zeros(program.size)
    _check_sizes("anchor", [dual.anchor], [len(index)])
    anchor[index] = _given(dual.anchor)
    slope += _tangent(quadratic, anchor)
    for step in reversed(program.definitions):
        if isinstance(step.function, Operator):  # g·(Mv) = (Mᵀg)·v
            pulled = step.arguments[0].weighted(step.function.T(slope[step.index]))
            slope[step.index] = ZERO
            np.add.at(slope, pulled.right, pulled.coefficient)
    _complete_squares(slope, quadratic, index[_missing(dual.anchor)])
    return slope


def _tangent(quadratic: Polynomials, anchor: np.ndarray) -> np.ndarray:
    """The coefficients of ∇q(a)·z − q(a), which lies below q(z) if q is convex."""
    i, j, q = quadratic.left, quadratic.right, quadratic.coefficient
    if not is_semidefinite(i, j, q):
        raise Unproved("the Lagrangian is not convex: its Hessian is not semidefinite")
    gradient = Polynomials(anchor.shape, np.r_[i, j], 0 * np.r_[i, j], np.r_[j, i], np.r_[q, q]).at(anchor)
    used = np.flatnonzero(anchor)
    gradient[0] = -sum(gradient[used] * anchor[used], ZERO) / 2
    return gradient


def _complete_squares(slope: np.ndarray, quadratic: Polynomials, chosen: np.ndarray) -> None:
    """q·z² + g·z ≥ −g²/(4q), for unknowns that are in no other product and were anchored at zero."""
    own = quadratic.terms(np.isin(quadratic.left, chosen) | np.isin(quadratic.right, chosen))
    if not ((own.left == own.right).all() and (own.coefficient > 0).all()):
        raise Unproved("an anchor is left out for an unknown that is not a lone square")
    slope[0] -= sum(slope[own.left] * slope[own.left] / (4 * own.coefficient), ZERO)
    slope[own.left] = ZERO


def _solve_for(y: np.ndarray, slope: np.ndarray, rows: Polynomials, missing: np.ndarray) -> None:
    """A row a·zⱼ + c whose multiplier is missing gets slopeⱼ/a, which cancels the slope of zⱼ."""
    some = rows.terms(missing[rows.entry])
    lone, constant = some.terms(some.right > 0), some.terms(some.right == 0)
    repeats = any(np.bincount(index, minlength=1).max() > 1 for index in (lone.entry, lone.right))
    if repeats or lone.left.any() or not (lone.coefficient != ZERO).all():
        raise Unproved("multipliers are left out for rows that do not each hold one unknown of their own")
    y[lone.entry] = slope[lone.right] / lone.coefficient
    slope[lone.right] = ZERO
    slope[0] -= sum(y[constant.entry] * constant.coefficient, ZERO)


def _missing(values: np.ndarray) -> np.ndarray:
    return np.fromiter(map(is_, values, repeat(None)), bool, len(values))


def _given(values: np.ndarray) -> np.ndarray:
    return np.where(_missing(values), ZERO, values)


def _check_sizes(what: str, arrays: Arrays, expected: list[int]) -> None:
    if (found := list(map(len, arrays))) != expected:
        raise Unproved(f"the sizes of the {what} are {found!r:.80}, where the problem needs {expected!r:.80}")
