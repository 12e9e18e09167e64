"""A CVXPY problem as one of ours, and the values that a solve left in it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.transforms import indicator

from convexkit.atoms import GeoMean
from convexkit.atoms.concave_norm import pnorm
from convexkit.atoms.functions import norm, rel_entr
from convexkit.atoms.geometric_mean import PowCone3D, PowConeND
from convexkit.errors import InputError
from convexkit.expressions import (
    Constraint,
    Expression,
    Parameter,
    Variable,
    as_expression,
    variables_of,
    walk,
)
from convexkit.expressions.values import dense
from convexkit.formats.foreign.cvxpy_arrays import broadcast, folded, matrices, shaped, tags, taken
from convexkit.formats.foreign.cvxpy_atoms import applied, is_narrowed, rule_for
from convexkit.problem import maximize, minimize

_REFUSED = ("complex", "imag", "hermitian")
_CONES = {"Zero": "==", "NonNeg": ">=", "NonPos": "<="}
_SYMMETRIC = {"MatrixFrac": 1, "lambda_max": 0, "lambda_sum_largest": 0}  # the argument that CVXPY makes so


class Translation:
    """`problem` is ours. `names` has our name for each variable, parameter and constraint, by CVXPY's id.

    What CVXPY keeps out of its list of constraints, such as `bounds=`, comes after it under a name of its
    own, so that lambda_k and nu_k count the user's constraints alone.
    """

    def __init__(self, source: Any) -> None:
        self.source = source
        self.names: dict[int, str] = {}
        self._taken: set[str] = set()
        self._nodes: dict[int, Expression] = {}
        self._implied: dict[str, Constraint] = {}
        objective = shaped(self._expression(source.objective.expr), ())
        relations = {relation.id: self._constraints(relation) for relation in source.constraints}
        counts: Counter[str] = Counter()
        constraints: dict[str, Constraint] = {}
        self._parts: dict[int, list[str]] = {}  # A stack of matrix inequalities has a name for each.
        for identifier, parts in relations.items():
            letter = "nu" if parts[0].kind == "equality" else "lambda"
            counts[letter] += 1
            name = self.names[identifier] = self._unique(f"{letter}_{counts[letter]}")
            self._parts[identifier] = [name, *(self._unique(f"{name}_{k}") for k in range(1, len(parts)))]
            constraints.update(zip(self._parts[identifier], parts, strict=True))
        optimise = maximize if isinstance(source.objective, cp.Maximize) else minimize
        self.problem = optimise(objective, constraints | self._implied)

    def primal(self) -> dict[str, Any]:
        if unset := [variable.name() for variable in self.source.variables() if _value(variable) is None]:
            advice = (
                f"its status is {self.source.status!r}, which ck.solve(problem) can confirm by a ray"
                if self.source.status
                else "call problem.solve() first, or give the point to check"
            )
            raise InputError(f"The CVXPY problem holds no value for {', '.join(unset[:5])}: {advice}.")
        return {self.names[variable.id]: dense(_value(variable)) for variable in self.source.variables()}

    def dual(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for relation in self.source.constraints:
            if relation.dual_variables[0].value is not None:
                names = self._parts[relation.id]
                dims = self.problem.constraints[names[0]].function.dims
                found |= zip(names, np.reshape(_price(relation), (len(names), *dims)), strict=True)
        return found

    def renamed(self, point: Any) -> Any:
        """A point whose keys may be CVXPY's own variables or constraints."""
        if not isinstance(point, Mapping):
            return point
        return {self.names.get(getattr(key, "id", -1), key): _folded(value) for key, value in point.items()}

    def _unique(self, name: str) -> str:
        """CVXPY lets two things share a name."""
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        return name

    def _expression(self, node: Any) -> Expression:
        if id(node) not in self._nodes:
            self._nodes[id(node)] = shaped(self._translate(node), node.shape)
        return self._nodes[id(node)]

    def _translate(self, node: Any) -> Expression:
        if isinstance(node, cp.Variable | cp.Parameter):
            if node.id in self.names:  # A copy of one that we have met.
                return self._nodes[-node.id]
            self.names[node.id] = self._unique(node.name())
            leaf = self._variable(node) if isinstance(node, cp.Variable) else self._parameter(node)
            return self._nodes.setdefault(-node.id, leaf)
        if isinstance(node, indicator):
            for constraint in (part for relation in node.args for part in self._constraints(relation)):
                self._imply("indicator", constraint)
            return as_expression(0)
        if (rule := rule_for(node)) is None:
            if not node.variables() and node.value is not None:
                return as_expression(_folded(node.value))
            raise InputError(
                f"CVXPY's {type(node).__name__}, in {_brief(node)}, is not supported; "
                "write it with other atoms, or with a variable and constraints."
            )
        args = [self._expression(arg) for arg in node.args]
        if is_narrowed(node) and args[0].degree == 1 and not args[0].nonneg:
            self._imply("domain", args[0] >= 0)
        if (i := _SYMMETRIC.get(type(node).__name__)) is not None:
            self._make_symmetric(args[i], node.args[i].shape)
        return applied(rule, node, args)

    def _imply(self, stem: str, constraint: Constraint) -> None:
        self._implied[self._unique(f"{stem}_{len(self._implied) + 1}")] = constraint

    def _make_symmetric(self, z: Expression, shape: tuple[int, ...]) -> None:
        """Tie each entry to its mirror image, unless they differ by rounding alone, as in BᵀXB."""
        places, leaves = tags(shape), [node for node in walk(z) if isinstance(node, Variable | Parameter)]
        differ = places < places.mT
        if all(isinstance(leaf, Variable) or leaf.value is not None for leaf in leaves):
            rng = np.random.default_rng(0)
            point = {v.name: rng.uniform(1, 2, v.dims) for v in variables_of(z)}
            point |= {v.name: point[v.name] + point[v.name].T for v in variables_of(z) if v.symmetric}
            value = z.evaluate(point).reshape(shape)
            differ &= ~(abs(value - value.mT) <= 1e-13 * abs(value).max())
        if differ.any() and not z.symmetric:
            self._imply("symmetry", taken(z, places[differ]) == taken(z, places.mT[differ]))

    def _parameter(self, node: Any) -> Expression:
        has = node.attributes
        declared = {
            "positive": has["pos"],
            "nonneg": has["nonneg"],
            "symmetric": has["symmetric"] and node.ndim == 2,
            "psd": has["PSD"] and node.ndim == 2,
        }
        return Parameter(self.names[node.id], folded(node.shape), _value(node), **declared)

    def _variable(self, node: Any) -> Expression:
        name, has = self.names[node.id], node.attributes
        for attribute in filter(has.get, _REFUSED):
            raise InputError(
                f"The CVXPY variable {node.name()!r} is {attribute}; only real ones are supported."
            )
        symmetric = has["symmetric"] or has["PSD"] or has["NSD"]
        binary, whole = (_marked(node, index) for index in (node.boolean_idx, node.integer_idx))
        x = Variable(
            name,
            folded(node.shape),
            symmetric and node.ndim == 2,
            nonneg=has["nonneg"] or has["pos"],
            integer=binary | whole if (binary | whole).any() else False,
            boolean=bool(binary.any() and binary.all()),
        )
        if symmetric and node.ndim > 2:
            self._make_symmetric(x, node.shape)
        implied: dict[str, Constraint] = {}
        if binary.any() and not x.boolean:
            implied |= {"zero": x[binary] >= 0, "one": x[binary] <= 1}
        if has["nonpos"] or has["neg"]:
            implied["nonpos"] = x <= 0
        if has["PSD"] or has["NSD"]:
            stem, op = ("psd", ">>") if has["PSD"] else ("nsd", "<<")
            for k, X in enumerate(_stack(x, node.shape)):
                implied[f"{stem}_{k}" if k else stem] = Constraint(X, op, 0)
        if has["diag"] or has["sparsity"]:
            zeros = np.ones(node.shape, bool)
            zeros[np.diag_indices(node.shape[0]) if has["diag"] else node.sparse_idx] = False
            implied["zeros"] = x[_folded(zeros)] == 0
        for side, op, bound in zip(("lb", "ub"), (">=", "<="), node.bounds or (), strict=False):
            if isinstance(bound, cp.Expression):
                implied[side] = Constraint(x, op, self._expression(bound))
            elif np.isfinite(limit := _folded(dense(bound))).any():
                implied[side] = Constraint(x, op, limit.flat[0] if limit.min() == limit.max() else limit)
        self._implied |= {
            self._unique(f"{name}_{suffix}"): constraint for suffix, constraint in implied.items()
        }
        return x

    def _constraints(self, relation: Any) -> list[Constraint]:
        args = [self._expression(arg) for arg in relation.args]
        if type(relation).__name__ == "PSD":
            return [Z >> 0 for Z in _stack(args[0], relation.args[0].shape)]
        if max(arg.ndim for arg in relation.args) > 2:
            shape = np.broadcast_shapes(*(arg.shape for arg in relation.args))
            args = [broadcast(z, arg.shape, shape) for z, arg in zip(args, relation.args, strict=True)]
        return [self._constraint(relation, args)]

    def _constraint(self, relation: Any, args: list[Expression]) -> Constraint:
        kind = type(relation).__name__
        match args:
            case [a, b] if kind == "Equality":
                return a == b
            case [a, b] if kind == "Inequality":  # CVXPY turns x >= 1 round.
                return b >= a if a.is_constant else a <= b
            case [z] if kind in _CONES:
                return Constraint(z, _CONES[kind], 0)
            case [t, z] if kind == "SOC" and z.ndim == 2:
                return norm(z, 2, axis=relation.axis) <= t
            case [t, z] if kind == "SOC":
                return norm(shaped(z, (z.size,)), 2) <= shaped(t, ())
            case [x, y, z] if kind == "ExpCone":  # y·exp(x/y) ≤ z
                return x + rel_entr(y, z) <= 0
            case [t, u, z] if kind == "RSOC":  # ‖z‖² ≤ 2tu
                length = pnorm(z, 2, relation.axis if u.size > 1 else None)
                return length <= GeoMean(2 * shaped(t, length.dims), shaped(u, length.dims), p=0.5)
            case [x, y, z] if kind in ("PowCone3D", "PowCone3DApprox"):
                return PowCone3D(x, y, z, np.reshape(relation.alpha.value, x.dims))
            case [W, z] if kind == "PowConeND":
                return PowConeND(W, z if W.ndim == 2 else shaped(z, ()), relation.alpha.value, relation.axis)
        raise InputError(f"CVXPY's {kind} constraint, {_brief(relation)}, is not supported.")


def _value(leaf: Any) -> Any:
    return _folded(leaf.value_sparse if leaf.attributes["sparsity"] else leaf.value)


def _folded(value: Any) -> Any:
    return dense(value).reshape(folded(np.shape(value))) if np.ndim(value) > 2 else value


def _stack(z: Expression, shape: tuple[int, ...]) -> list[Expression]:
    return [z] if len(shape) == 2 else matrices(z, shape, shape[:-2])


def _price(relation: Any) -> Any:
    """The multiplier of our inequality for a cone, from the parts of CVXPY's. Its signs are ours."""
    first, last = relation.dual_variables[0].value, relation.dual_variables[-1].value
    match type(relation).__name__:
        case "ExpCone":
            return -first
        case "PowCone3D" | "PowCone3DApprox" | "PowConeND":
            return np.abs(last)
        case "RSOC":
            return np.linalg.norm(last, axis=relation.axis if np.size(first) > 1 else None)
    return first


def _brief(node: Any) -> str:
    text = " ".join(str(node).split())
    return text if len(text) <= 70 else text[:70] + "…"


def _marked(node: Any, index: Any) -> np.ndarray:
    """The entries that a variable's `boolean_idx` or `integer_idx` names, in the reading of this CVXPY."""
    marked = np.zeros(node.shape or (1,), bool)
    if len(index):
        marked[getattr(node, "_discrete_numpy_index", tuple)(index)] = True
    return marked.reshape(folded(node.shape))
