"""From the problem as its author wrote it to a Program, in exact arithmetic."""

import math
from functools import reduce
from typing import Any

import numpy as np
from flint import fmpq

from convexkit import atoms, deadline
from convexkit import expressions as nodes
from convexkit.expressions import Constraint, Expression
from convexkit.problem import Problem
from convexkit.proofs.verifier import cones, graphs, identities, values
from convexkit.proofs.verifier.graphs import HALF, UNIT
from convexkit.proofs.verifier.numbers import ZERO, Unproved, is_infinite, rational
from convexkit.proofs.verifier.operators import DataMatrix, KernelMatrix, Operator
from convexkit.proofs.verifier.polynomials import Polynomials, concatenate, total
from convexkit.proofs.verifier.program import Block, Program

P = Polynomials
_PLAIN: dict[type, Any] = {
    atoms.Abs: graphs.absolute,
    atoms.Entr: graphs.entr,
    atoms.Exp: graphs.exp,
    atoms.ExpPerspective: graphs.exp_perspective,
    atoms.Huber: graphs.huber,
    atoms.LambdaLargest: graphs.largest_eigenvalues,
    atoms.LambdaSmallest: lambda program, Z, k: -graphs.largest_eigenvalues(program, -Z, k),
    atoms.Log: graphs.log,
    atoms.LogDet: graphs.log_det,
    atoms.LogDetPerspective: graphs.log_det,
    atoms.Logistic: graphs.logistic,
    atoms.MatrixFrac: graphs.matrix_frac,
    atoms.Maximum: graphs.maximum,
    atoms.Minimum: graphs.minimum,
    atoms.Pos: graphs.positive_part,
    atoms.QuadOverLin: graphs.quad_over_lin,
    atoms.RelEntr: graphs.rel_entr,
    atoms.XExp: graphs.x_exp,
    atoms.XExpConjugate: graphs.x_exp_conjugate,
}
_BY_ROW: dict[type, Any] = {
    atoms.LogSumExp: graphs.log_sum_exp,
    atoms.Max: graphs.largest,
    atoms.Min: graphs.smallest,
}


def read(problem: Problem, enclosed: bool, rules: frozenset[str] | None = None) -> Program:
    """With `enclosed`, a data matrix or kernel that multiplies a vector stays an operator.

    `rules` are the named rules that may be used, by default all of them.
    """
    for node in nodes.walk(*problem.expressions):
        if not type(node).__module__.startswith("convexkit."):
            raise Unproved(f"the verifier has no rule for {node.brief()}, which is not a built-in function")
    program = Program(allowed=rules)
    reader = _Reader(program, enclosed)
    for name, variable in problem.variables.items():
        program.variables[name] = program.allocate(variable.dims, variable.symmetric)
        if variable.integer:
            program.integers += program.variables[name][variable.integral].ravel().tolist()
        if variable.boolean:
            program.state(
                cones.Nonnegative(), UNIT.broadcast(variable.dims) - P.unknowns(program.variables[name])
            )
        if variable.declared & {"positive", "nonneg", "boolean"}:
            cone = cones.Positive() if "positive" in variable.declared else cones.Nonnegative()
            program.state(cone, P.unknowns(program.variables[name]))
    # Affine constraints go first, since the bounds in them tell the signs of divisors.
    for name, constraint in sorted(
        problem.constraints.items(), key=lambda item: not item[1].function.is_affine
    ):
        program.blocks[f"constraint {name}"] = reader.constraint(constraint)
    objective = reader.read(problem.objective)
    program.objective = (objective if problem.sense == "minimize" else -objective).collected()
    return program


class _Reader:
    def __init__(self, program: Program, enclosed: bool) -> None:
        self.program, self.enclosed = program, enclosed
        self.known: dict[Any, Any] = {}  # by the keys of nodes, which are equal for equal formulas

    def constraint(self, constraint: Constraint) -> Block:
        lhs, rhs = self.read(constraint.lhs), self.read(constraint.rhs)
        slack = lhs - rhs if constraint.op in (">=", ">>") else rhs - lhs
        if constraint.op in (">>", "<<"):
            return Block(cones.Semidefinite(), graphs.in_a_row((slack + slack.T) * HALF).collected(), True)
        if constraint.op == "==":
            return Block(cones.Zero(), slack.reshape(slack.size, 1).collected(), True)
        slack = slack.collected()
        slack = slack.terms(~np.isin(slack.entry, slack.entry[is_infinite(slack.coefficient)]))  # x ≤ ∞
        return Block(cones.Nonnegative(), slack.reshape(slack.size, 1), True)

    def read(self, node: Expression) -> P:
        if node.key not in self.known:
            deadline.enforce()
            self.known[node.key] = self._rule(node).reshape(*node.dims)
        return self.known[node.key]

    def _rule(self, node: Any) -> P:
        program, kind = self.program, type(node)
        if kind is nodes.Variable:
            return P.unknowns(program.variables[node.name])
        if kind is nodes.Number and math.isfinite(node.number):
            return P.constant(np.array(rational(node.number)))
        if kind in (nodes.Number, nodes.Size, nodes.Parameter, nodes.Constant):
            return P.constant(node.value)
        if equal := identities.identity(node, self._is_nonnegative):
            for positive in equal[1:]:
                program.state(cones.Positive(), self.read(positive))
            return self.read(equal[0])
        if kind is nodes.Multiply:
            factors = sorted(identities.factors(node), key=lambda factor: not factor.is_constant)
            return reduce(program.multiply, [*map(self.read, factors)])
        if kind is nodes.MatMul:
            return self._matrix_product(*node.args)
        if kind in (atoms.QuadForm, atoms.QuadNorm):
            return self._in_metric(node.args[0], node.args[1], root=kind is atoms.QuadNorm)
        return _apply(program, node, *map(self.read, node.args))

    def _is_nonnegative(self, node: Expression) -> bool:
        return identities.is_nonnegative(node, lambda part: self.program.shows_nonnegative(self.read(part)))

    def _matrix_product(self, a: Expression, b: Expression) -> P:
        if b.ndim == 1 and not b.is_constant and (operator := self._operator(a)):
            return self._applied(operator, b)
        if a.ndim == 1 and not a.is_constant and (operator := self._operator(b)):
            return self._applied(operator.T, a)
        return self.program.multiply(self.read(a), self.read(b), matrix=True)

    def _operator(self, node: Any) -> Operator | None:
        if not self.enclosed or node.ndim != 2:
            return None
        if type(node) is nodes.Transpose:
            return (operator := self._operator(node.args[0])) and operator.T
        if ("operator", node.key) not in self.known:
            if _is_data(node):
                self.known["operator", node.key] = DataMatrix(node.value)
            elif type(node) is nodes.Gram and _is_data(node.args[0]):
                self.known["operator", node.key] = KernelMatrix(node.value.kernel, node.args[0].value)
        return self.known.get(("operator", node.key))

    def _applied(self, operator: Operator, vector: Expression) -> P:
        if (operator, vector.key) not in self.known:
            argument = self.program.affine(self.read(vector))
            self.known[operator, vector.key] = self.program.define((operator.size,), operator, argument)
        return self.known[operator, vector.key]

    def _in_metric(self, vector: Expression, matrix: Expression, root: bool) -> P:
        """zᵀKz or its root. With K = ΦΦᵀ and w = Φᵀz, that is ‖w‖² or ‖w‖, and Kz = Φw."""
        program, z = self.program, self.read(vector)
        metric: Any = self._operator(matrix)
        if isinstance(metric, KernelMatrix):
            image = self._applied(metric, vector)
        else:
            K = self.read(matrix)
            S = (K + K.T) * HALF if root else K
            image = program.multiply(S, z, matrix=True)
            if not (root and cones.Semidefinite().contains(S.at(UNIT.coefficient).reshape(1, -1))):
                square = program.multiply(z, image, matrix=True)
                return graphs.power(program, square, HALF, one_sided=True) if root else square
            metric = cones.ExactMatrix(S.at(UNIT.coefficient))
        finish = (lambda square: values.root(square, fmpq(2))) if root else (lambda square: square)
        t = program.define((), lambda z, image: finish(sum(z * image, ZERO)), z, image)
        program.imply(cones.Rotated(metric), graphs.in_a_row(t, t if root else UNIT, image))
        return t


def _apply(program: Program, node: Any, *args: P) -> P:
    """The node's own operation, on arguments that have been read."""
    kind, z = type(node), args[0]
    if kind in _PLAIN:
        return _PLAIN[kind](program, *args)
    if kind in _BY_ROW:
        return _BY_ROW[kind](program, _rows(z, node.axis))
    match kind:
        case nodes.Add:
            return total([arg.broadcast(node.dims) for arg in args])
        case nodes.Sum:
            return z.sum(node.axis)
        case nodes.Cumsum:
            return program.multiply(P.constant(node.partial(0)), z.reshape(z.size), matrix=True)
        case nodes.Broadcast:
            return z.broadcast(node.dims)
        case nodes.Reshape:
            return z
        case nodes.Transpose:
            return z.T
        case nodes.Diag if len(z.shape) == 1:
            return z.put(np.arange(z.size) * (z.size + 1), node.dims)
        case nodes.Diag:
            return z.take(np.arange(node.size) * (node.size + 1))
        case nodes.Index:
            return z.take(z.places[node.options["index"]])
        case nodes.Scatter:
            return z.put(np.arange(node.size).reshape(node.dims)[node.options["index"]], node.dims)
        case nodes.Concatenate:
            return concatenate(list(args), node.options["axis"])
        case nodes.Inverse:
            return program.define(z.shape, values.inverse, z)
        case nodes.Gram:
            return program.define(node.dims, lambda X: values.gram(node.value.kernel, X), z)
        case atoms.SumSquares:
            return _rows(program.multiply(z, z), node.axis).sum(axis=1)
        case atoms.Power:
            return graphs.power(program, z, rational(node.p), not node.whole_line)
        case atoms.PowerRatio:
            return graphs.power_ratio(program, z, args[1], rational(node.p))
        case atoms.GeoMean:
            return graphs.geo_mean(program, z, args[1], rational(node.p))
        case atoms.Norm:
            return graphs.norm(program, _rows(z, node.axis), None if node.p == math.inf else rational(node.p))
        case atoms.ConcaveNorm:
            return graphs.concave_norm(program, _rows(z, node.axis), rational(node.p))
        case atoms.GeometricMean:
            return graphs.geometric_mean(program, *(_rows(a.broadcast(z.shape), node.axis) for a in args))
        case atoms.SumLargest:
            return graphs.sum_largest(program, _rows(z, node.axis), args[1])
        case atoms.SumSmallest:
            return -graphs.sum_largest(program, _rows(-z, node.axis), args[1])
        case atoms.CumMax:
            t = graphs.running_largest(program, _rows(z, node.axis))
            return t.T if node.axis == 0 else t
        case atoms.SingularNorm:
            return graphs.singular_norm(program, z, node.nuclear)
    raise Unproved(f"the verifier has no rule for {node.brief()}, which is a {kind.__name__}")


def _rows(z: P, axis: int | None) -> P:
    return z.reshape(1, z.size) if axis is None else z.T if axis == 0 else z


def _is_data(node: Expression) -> bool:
    return type(node) in (nodes.Parameter, nodes.Constant)
