"""CVXPY's operations in ours. A rule takes CVXPY's node and the translations of its arguments."""

import inspect
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.elementwise.elementwise import Elementwise

import convexkit
from convexkit.atoms import CumMax, GeometricMean, MatrixFrac, Power
from convexkit.atoms import functions as ours
from convexkit.atoms.concave_norm import pnorm
from convexkit.errors import InputError
from convexkit.expressions import Broadcast, Concatenate, Expression, Number, as_expression
from convexkit.formats.foreign.cvxpy_arrays import broadcast, matrices, moved, over_axes, shaped, tags, taken

Rule = Callable[..., Expression]


def rule_for(node: Any) -> Rule | None:
    """By the exact class, since a subclass may be another function: log1p derives from log."""
    name = type(node).__name__
    if not type(node).__module__.startswith("cvxpy."):
        return None
    if name in RULES:
        return RULES[name]
    namesake = getattr(convexkit, name, None)
    is_atom = getattr(namesake, "__module__", "").startswith("convexkit.atoms.")
    return partial(_by_name, namesake) if is_atom else None


def applied(rule: Rule, node: Any, args: list[Expression]) -> Expression:
    """The rule's result, where the node or its arguments may have more than two dimensions."""
    name, shapes = type(node).__name__, [arg.shape for arg in node.args]
    if max(map(len, [node.shape, *shapes])) <= 2:
        return rule(node, *args)
    if name in _MOVES:
        return moved(node, *args)
    if isinstance(node, Elementwise) or name in _ARITHMETIC:
        return rule(node, *(broadcast(z, shape, node.shape) for z, shape in zip(args, shapes, strict=True)))
    if name in _BATCHED:
        batch = np.broadcast_shapes(*(shape[:-2] for shape in shapes))
        stacks = (matrices(z, shape, batch) for z, shape in zip(args, shapes, strict=True))
        return ours.hstack(ours.reshape(rule(node, *each), -1) for each in zip(*stacks, strict=True))
    if name in ("upper_tri", "diag_vec", "diag_mat", "kron", "log_det", "sigma_max", "normNuc"):
        raise InputError(f"CVXPY's {name} is supported on one matrix at a time; found the shape {shapes[0]}.")
    return rule(node, *args)


def _by_name(function: Any, node: Any, *args: Expression) -> Expression:
    """Our function of the same name, whose further arguments are the node's attributes of theirs."""
    if isinstance(node, Elementwise):
        return _entrywise(function)(node, *args)
    names = list(inspect.signature(function).parameters)[len(args) :]
    options = {name: getattr(node, name) for name in names if name not in ("axis", "keepdims")}
    return _reduction(function, **options)(node, *args) if "axis" in names else function(*args, **options)


def _entrywise(operation: Callable[..., Expression]) -> Rule:
    """CVXPY spells out each broadcast. We need not, and the formula reads better without."""
    return lambda _, *args: operation(*(z.args[0] if isinstance(z, Broadcast) else z for z in args))


def _reduction(atom: Callable[..., Expression], **options: Any) -> Rule:
    return lambda node, z: over_axes(node, z, lambda z, axis: atom(z, axis=axis, **options))


def _norm(p: float) -> Rule:
    """CVXPY's p-norm atoms take a matrix entry by entry."""
    return _reduction(lambda z, axis: pnorm(shaped(z, (z.size,)) if axis is None else z, p, axis))


def exponent(node: Any) -> float:
    if node.p.value is None:
        raise InputError(f"The exponent {node.p} of CVXPY's power needs a value.")
    return float(node.p.value)


def is_narrowed(node: Any) -> bool:
    """Whether this is a whole power, such as z³, that CVXPY defines only for z ≥ 0."""
    return (
        rule_for(node) is _power and exponent(node) > 1 and exponent(node) % 1 == 0 and bool(node._domain())
    )


def _power(node: Any, z: Expression) -> Expression:
    p = exponent(node)
    if p < 0 and p % 1 == 0:
        return Power(z, p, one_sided=True)
    return (ours.pos(z) if is_narrowed(node) and not z.nonneg else z) ** p


def _quad_over_lin(node: Any, z: Expression, y: Expression) -> Expression:
    if (y := shaped(y, ())).is_constant:
        return over_axes(node, z, ours.sum_squares) / y
    return over_axes(node, z, lambda z, axis: ours.quad_over_lin(z, y, axis))


def _geo_mean(node: Any, z: Expression) -> Expression:
    """Its weights go column by column, and those of 0 have been dropped."""
    shape, axis = node.args[0].shape, getattr(node, "axis", None)
    axes = range(len(shape)) if axis is None else np.ravel(axis)
    lines = np.moveaxis(tags(shape), axes, range(len(axes)))
    lines = lines.reshape(math.prod(lines.shape[: len(axes)]), -1, order="F")
    lines = lines[getattr(node, "_keep", slice(None))]
    shares = [Fraction(w).limit_denominator(10**9) for w in node.w]
    whole = math.lcm(*(w.denominator for w in shares))
    w = np.array([w * whole if whole < 2**53 else w for w in shares], float)  # exact where they can be
    if not node.shape:
        entries = z if np.array_equal(lines[:, 0], tags(shape)) else taken(z, lines[:, 0])
        return GeometricMean(entries, w if np.ptp(w) else 1)
    means = GeometricMean(taken(z, lines), w[:, None] if np.ptp(w) else 1, axis=0)
    return taken(means, np.arange(means.size).reshape(node.shape, order="F"))


def _matrix_frac(_: Any, z: Expression, P: Expression) -> Expression:
    return ours.sum([MatrixFrac(column, P) for column in ours.reshape(z, (P.shape[0], -1)).T])


def _maximum(*args: Expression) -> Expression:
    z, *others = args
    hinge = len(others) == 1 and isinstance(others[0], Number) and others[0].number == 0
    return ours.pos(z) if hinge else ours.maximum(*args)


def _concatenate(node: Any, *args: Expression) -> Expression:
    if node.axis is None:
        return Concatenate(*(shaped(z, (z.size,)) for z in args), axis=0)
    return Concatenate(*args, axis=node.axis % node.ndim)


def _running(operation: Callable[[Expression, int], Expression]) -> Rule:
    """With no axis, the entries are taken row by row."""
    return lambda node, z: over_axes(
        node, z, lambda z, axis: operation(shaped(z, (z.size,)) if axis is None else z, axis or 0)
    )


def _by_matrix(node: Any, *args: Expression) -> Expression:
    """A map that is linear in one argument, by CVXPY's own matrix for it, which goes column by column."""
    moving = [k for k, z in enumerate(args) if not z.is_constant] or [len(args) - 1]
    if len(moving) > 1 or any(arg.value is None for k, arg in enumerate(node.args) if k not in moving):
        raise InputError(
            f"CVXPY's {type(node).__name__} is supported only if its other argument has a value."
        )
    z = args[moving[0]]
    probe = cp.Variable(z.dims, value=np.zeros(z.dims))
    inputs = [probe if k in moving else cp.Constant(arg.value) for k, arg in enumerate(node.args)]
    gradient = node.copy(inputs).grad[probe]
    matrix = gradient.T if sp.issparse(gradient) else np.reshape(gradient, (node.size, z.size))
    return ours.reshape(as_expression(matrix) @ ours.reshape(z, -1, "F"), node.shape, "F")


_WRAPS = (
    "nonneg_wrap",
    "nonpos_wrap",
    "psd_wrap",
    "nsd_wrap",
    "symmetric_wrap",
    "hermitian_wrap",
    "skew_symmetric_wrap",
)
_ARITHMETIC = ("AddExpression", "multiply", "DivExpression")
_MOVES = ("index", "special_index", "transpose", "reshape", "broadcast_to", "Hstack", "Vstack", "Concatenate")
_BATCHED = ("MulExpression", "Trace", "lambda_max", "lambda_sum_largest")

# What is not here goes by its name.
RULES: dict[str, Rule] = {
    "AddExpression": _entrywise(lambda *terms: reduce(operator.add, terms)),
    "NegExpression": _entrywise(operator.neg),
    "multiply": _entrywise(operator.mul),
    "DivExpression": _entrywise(operator.truediv),
    "MulExpression": lambda _, a, b: a @ b if a.ndim and b.ndim else a * b,
    "index": lambda node, z: z[node._orig_key],
    "special_index": lambda node, z: z[node.key],
    "transpose": lambda node, z: z if node.axes is not None and node.axes[0] % 2 == 0 else z.T,
    "reshape": lambda node, z: ours.reshape(z, node.shape, node.order),
    "Hstack": lambda _, *args: ours.hstack(args),
    "Vstack": lambda _, *args: ours.vstack(args),
    "Concatenate": _concatenate,
    "Sum": _reduction(ours.sum),
    "Trace": lambda _, z: ours.trace(z),
    "cumsum": _running(ours.cumsum),
    "cummax": _running(CumMax),
    **dict.fromkeys(("diag_vec", "diag_mat"), lambda node, z: ours.diag(z, node.k)),
    **dict.fromkeys(("kron", "conv", "convolve", "upper_tri"), _by_matrix),
    **dict.fromkeys(("Promote", "broadcast_to", "real", "conj", *_WRAPS), lambda _, z: z),
    **dict.fromkeys(("power", "Power", "PowerApprox"), _power),
    **dict.fromkeys(("Pnorm", "PnormApprox"), lambda node, z: _norm(float(node.original_p))(node, z)),
    "norm1": _norm(1),
    "norm_inf": _norm(np.inf),
    "quad_over_lin": _quad_over_lin,
    "QuadForm": lambda _, z, P: ours.quad_form(shaped(z, (z.size,)), P),
    "MatrixFrac": _matrix_frac,
    "sigma_max": lambda _, z: ours.norm(z, 2),
    "normNuc": lambda _, z: ours.norm(z, "nuc"),
    **dict.fromkeys(("geo_mean", "GeoMean", "GeoMeanApprox"), _geo_mean),
    "maximum": _entrywise(_maximum),
    **dict.fromkeys(("huber", "HuberAtom"), lambda node, z: ours.huber(z, float(node.M.value))),
    "log1p": lambda _, z: ours.log(1 + z),
}
