"""A convex problem in CVXPY, which turns its atoms into cones."""

from __future__ import annotations

import operator
from functools import reduce
from typing import TYPE_CHECKING, Any

import cvxpy
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap

from convexkit.analysis.composition import composed, first_fault
from convexkit.analysis.recognition import recognise
from convexkit.expressions import (
    Add,
    Atom,
    Constraint,
    Expression,
    LinearMap,
    MatMul,
    Multiply,
    Variable,
    signs,
    walk,
)
from convexkit.expressions.atom import NoConicForm
from convexkit.expressions.values import dense, spread

if TYPE_CHECKING:
    from convexkit.problem import Problem


class ConeModel:
    """`problem` is the CVXPY problem; `variables` and `constraints` are its parts, under our names.

    CVXPY's multipliers of these constraints have our signs. A problem that the composition rules
    do not show to be convex raises NoConicForm, since CVXPY would narrow its domain.
    """

    cp: Any = cvxpy

    def __init__(self, problem: Problem) -> None:
        problem.require_data()
        self._extra: list[Any] = []
        self.variables = {name: self._variable(variable) for name, variable in problem.variables.items()}
        objective = self._checked(problem.objective, frozenset({0, problem.direction}), "The objective")
        self.constraints = {name: self._constraint(name, c) for name, c in problem.constraints.items()}
        goal = (self.cp.Minimize if problem.direction == 1 else self.cp.Maximize)(objective)
        constraints = [*self.constraints.values(), *self._extra]
        # A variable that nothing mentions still gets a value.
        used = {v.id for part in (goal, *constraints) for v in part.variables()}
        constraints += [0 * self.cp.sum(v) == 0 for v in self.variables.values() if v.id not in used]
        self.problem = self.cp.Problem(goal, constraints)

    # For atoms that write their own cones.

    def bound(self, atom: Atom) -> Any:
        """A variable that stands for the atom's value."""
        return self.cp.Variable(atom.dims, nonneg=atom.nonneg)

    def require(self, constraint: Any) -> None:
        self._extra.append(constraint)

    def require_mean(self, a: Any, b: Any, t: Any, alpha: Any) -> None:
        """|t| ≤ a^α·b^(1−α), for affine vectors."""
        cp, alpha = self.cp, np.asarray(alpha, float)
        self.require(
            cp.SOC(a + b, cp.vstack([2 * t, a - b]), axis=0)
            if np.all(alpha == 0.5)
            else cp.PowCone3D(a, b, t, alpha)
        )

    def signed(self, atom: Atom, z: Any) -> Any:
        """z, which stands for the atom's value, with the sign that CVXPY's rules may need to know."""
        return nonneg_wrap(z) if atom.nonneg else nonpos_wrap(z) if atom.nonpos else z

    def affine(self, z: Any) -> Any:
        """z, or a variable bounded by it."""
        if z.is_affine():
            return z
        bound = self.cp.Variable(z.shape)
        self.require(z <= bound if z.is_convex() else bound <= z)
        return bound

    def flat(self, atom: Atom, *args: Any) -> list[Any]:
        """Affine vectors with one entry for each of the atom's."""
        return [self.cp.vec(self._spread(self.affine(arg), atom.dims), order="C") for arg in args]

    def _variable(self, variable: Variable) -> Any:
        if variable.integer:
            return self._integer(variable)
        made = self.cp.Variable(
            variable.dims,
            name=variable.name,
            symmetric=variable.symmetric,
            nonneg=variable.nonneg and not variable.symmetric,
        )
        if variable.symmetric and variable.nonneg:
            self.require(made >= 0)
        return made

    def _integer(self, variable: Variable) -> Any:
        """CVXPY takes few attributes together, and its releases differ on how to name single entries."""
        if variable.integral.all() and not variable.symmetric:
            kind = "boolean" if variable.boolean else "integer"
            made = self.cp.Variable(variable.dims, name=variable.name, **{kind: True})
        else:
            made = self.cp.Variable(variable.dims, name=variable.name, symmetric=variable.symmetric)
            chosen = np.broadcast_to(variable.integral, variable.dims)
            whole = self.cp.Variable(
                int(chosen.sum()), boolean=variable.boolean, integer=not variable.boolean
            )
            self.require(made[chosen] == whole)
        if variable.positive or (variable.nonneg and not variable.boolean):
            self.require(made >= variable.positive * variable.integral)
        return made

    def _constraint(self, name: str, c: Constraint) -> Any:
        if c.kind == "inequality" and not c.function.is_constant and (c.lhs.is_constant or c.rhs.is_constant):
            # A bound stays on its own side, where it may be infinite.
            low, high = (c.lhs, c.rhs) if c.op == "<=" else (c.rhs, c.lhs)
            small, large = (
                self._checked(z, bend, f"Constraint {name!r}")
                for z, bend in ((low, signs.NONNEG), (high, signs.NONPOS))
            )
            return self._spread(small, c.function.dims) <= self._spread(large, c.function.dims)
        f = self._checked(
            c.function, signs.NONNEG if c.kind == "inequality" else signs.ZERO, f"Constraint {name!r}"
        )
        return f <= 0 if c.kind == "inequality" else f == 0 if c.kind == "equality" else (f + f.T) / 2 << 0

    def _checked(self, expression: Expression, wanted: signs.Sign, place: str) -> Any:
        form = recognise(expression)
        if not composed(form) <= wanted:
            fault = first_fault(form)
            raise NoConicForm(
                f"{place} has no form in CVXPY: the composition rules do not give "
                f"{(form if fault is None else fault).brief()} "
                "the curvature that a convex problem needs. ck.solve takes the problem as it is."
            )
        made: dict[Expression, Any] = {}
        for node in walk(form, into=lambda node: node.degree > 0):
            made[node] = (
                self._node(node, [made[arg] for arg in node.args]) if node.degree else self._data(node)
            )
        return made[form]

    def _data(self, node: Expression) -> Any:
        return self.cp.Constant(node.value if sp.issparse(node.value) else np.array(dense(node.value)))

    def _node(self, node: Expression, args: list[Any]) -> Any:
        if isinstance(node, Variable):
            return self.variables[node.name]
        if isinstance(node, LinearMap):
            parts = [node.partial(i) @ self.cp.vec(arg, order="C") for i, arg in enumerate(args)]
            return self.cp.reshape(reduce(operator.add, parts), node.dims, order="C")
        if isinstance(node, MatMul):
            return args[0] @ args[1]
        if node.broadcasts:
            args = [self._spread(arg, node.dims) if arg.shape else arg for arg in args]
        if isinstance(node, Add):
            return reduce(operator.add, args)
        if isinstance(node, Multiply):
            return reduce(self.cp.multiply, sorted(args, key=lambda arg: not arg.is_constant()))
        assert isinstance(node, Atom)
        return node.cvxpy(self, *args)

    def _spread(self, z: Any, dims: tuple[int, ...]) -> Any:
        if z.shape == dims:
            return z
        if z.is_constant():
            return self.cp.Constant(np.broadcast_to(dense(z.value), dims).copy())
        return self.cp.reshape(spread(z.shape, dims) @ self.cp.vec(z, order="C"), dims, order="C")
