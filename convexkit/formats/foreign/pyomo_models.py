"""A Pyomo model as a labelled problem, and the answer that a solver left in it.

Each Var becomes a variable and each Constraint a family, under their own names and labelled by their index.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from functools import cache, reduce
from typing import Any

import numpy as np
import pyomo.environ as pyo
import sympy
from pyomo.core import expr as parts
from pyomo.core.expr.visitor import StreamBasedExpressionVisitor

from convexkit.atoms import functions
from convexkit.errors import InputError
from convexkit.expressions import Constraint, Expression, Number, Variable, as_expression, plus, times
from convexkit.formats.foreign.placing import Point
from convexkit.problem import maximize, minimize

# Components that state nothing themselves, or that are read below.
_KNOWN = {
    *("Block", "BooleanVar", "BuildAction", "BuildCheck", "Constraint", "ContinuousSet", "Expression"),
    *(
        "ExternalFunction",
        "Objective",
        "Param",
        "Piecewise",
        "Port",
        "RangeSet",
        "Set",
        "SetOf",
        "Suffix",
        "Var",
    ),
}
_FUNCTIONS = {
    "exp": functions.exp,
    "log": functions.log,
    "log10": lambda z: functions.log(z) / functions.log(10),
    "sqrt": functions.sqrt,
    "abs": functions.abs,
}
_SMOOTH = {
    prefix + name + suffix for prefix in ("", "a") for name in ("sin", "cos", "tan") for suffix in ("", "h")
}


class Translation:
    def __init__(self, model: Any) -> None:
        self.model = model
        if not model.is_constructed():
            raise InputError("The Pyomo model is abstract; give model.create_instance(data).")
        for kind in model.collect_ctypes(active=True):
            for component in (
                model.component_objects(kind, active=True) if kind.__name__ not in _KNOWN else ()
            ):
                raise InputError(
                    f"The Pyomo component {component.name} is a {kind.__name__}, which cannot be converted; "
                    "transform the model to variables and constraints first."
                )
        self.walker = _Walker()
        self.rows: dict[str, list[Any]] = {}  # Pyomo's, for each of our constraints
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if len(objectives) > 1:
            names = ", ".join(objective.name for objective in objectives[:5])
            raise InputError(f"The Pyomo model has several objectives ({names}); deactivate all but one.")
        objective = self.walker.converted(objectives[0].expr, objectives[0]) if objectives else Number(0)
        constraints: dict[str, Any] = {}
        for component in model.component_objects(pyo.Constraint, active=True):
            constraints |= self._families(component)
        for bounds in self.walker.bounds:
            constraints |= {self._unused(name): bound for name, bound in bounds.items()}
        maximizes = objectives and objectives[0].sense == pyo.maximize
        self.problem = (maximize if maximizes else minimize)(objective, constraints)

    def _families(self, component: Any) -> dict[str, Any]:
        """One family, unless it has ranges, or equalities beside inequalities."""
        by_op: dict[str, dict[Any, Constraint]] = defaultdict(dict)
        for key, row in component.items():
            if row.active:
                body, low, high = self.walker.converted(row.body, row), row.lb, row.ub
                limits = {"==": high} if low == high else {">=": low, "<=": high}
                for op, limit in limits.items():
                    if limit is not None:
                        by_op[op][key] = Constraint(body, op, limit)
        ranged = by_op[">="].keys() & by_op["<="].keys()
        if ranged or (by_op["=="] and (by_op[">="] or by_op["<="])):
            endings = {"==": "eq", "<=": "le", ">=": "ge"}
            families = {self._unused(f"{component.name}_{end}"): by_op[op] for op, end in endings.items()}
        else:
            rows = by_op["=="] | by_op["<="] | by_op[">="]
            families = {component.name: {key: rows[key] for key in component if key in rows}}
        families = {name: family for name, family in families.items() if family}
        self.rows |= {name: [component[key] for key in family] for name, family in families.items()}
        return {name: family if component.is_indexed() else family[None] for name, family in families.items()}

    def _unused(self, name: str) -> str:
        while self.model.component(name) is not None or name in self.rows:
            name += "_"
        return name

    def primal(self) -> Point:
        found = {}
        for name, x in self.problem.variables.items():
            if name in self.walker.columns:
                found[name] = np.reshape([self._value(entry) for entry in self.walker.columns[name]], x.dims)
        return found

    def _value(self, entry: Any) -> float:
        if entry.value is not None:
            return entry.value
        if id(entry) in self.walker.used:
            raise InputError(
                f"The Pyomo variable {entry.name} has no value; solve the model first, or give a point."
            )
        low, high = entry.bounds  # no solver saw it
        return min(max(0, -np.inf if low is None else low), np.inf if high is None else high)

    def dual(self) -> Point:
        """From the suffix `dual`, which holds sensitivities. The bounds' multipliers follow from these."""
        suffix, found = self.model.component("dual"), {}
        if not isinstance(suffix, pyo.Suffix) or self.problem.integers:
            return {}
        for name, rows in self.rows.items():
            if None not in (rates := [suffix.get(row) for row in rows]):
                c = self.problem.constraints[name]
                y = self.problem.direction * c.side * np.reshape(rates, c.function.dims)
                # The two ends of a range share one number, and each takes the part of its own sign.
                shared = [c.op != "==" and row.has_lb() and row.has_ub() for row in rows]
                found[name] = np.where(np.reshape(shared, y.shape), np.maximum(y, 0), y)
        return found


class _Walker(StreamBasedExpressionVisitor):
    """Pyomo's expressions as ours, as they were written. Parameters and fixed variables become numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: dict[int, Expression] = {}  # by the id of Pyomo's own
        self.named: dict[int, Expression] = {}
        self.used: set[int] = set()
        self.columns: dict[str, list[Any]] = {}
        self.bounds: list[dict[str, Constraint]] = []

    def converted(self, expression: Any, owner: Any) -> Expression:
        try:
            return self.walk_expression(expression)
        except (InputError, ValueError) as error:  # the second is Pyomo's, for a Param with no value
            raise InputError(f"In Pyomo's {owner.name}: {error}") from None

    def initializeWalker(self, expression: Any) -> tuple[bool, Any]:
        return self.beforeChild(None, expression, 0)

    def beforeChild(self, node: Any, child: Any, place: int) -> tuple[bool, Any]:
        if type(child) in parts.native_types or not child.is_potentially_variable():
            return False, as_expression(pyo.value(child))
        if type(child) is parts.MonomialTermExpression:
            factor, entry = child.args
            return False, times(pyo.value(factor), self._entry(entry))
        if not child.is_expression_type():
            return False, self._entry(child)
        return (False, self.named[id(child)]) if id(child) in self.named else (True, None)

    def exitNode(self, node: Any, args: list[Expression]) -> Expression:
        if node.is_named_expression_type():
            return self.named.setdefault(id(node), args[0])
        match node:
            case parts.SumExpression() | parts.LinearExpression():
                return reduce(plus, args, as_expression(0))
            case parts.ProductExpression():
                return times(*args)
            case parts.NegationExpression():
                return -args[0]
            case parts.DivisionExpression():
                return operator.truediv(*args)
            case parts.PowExpression() if isinstance(args[1], Number):
                return operator.pow(*args)
            case parts.PowExpression():
                return functions.exp(args[1] * functions.log(args[0]))
            case parts.UnaryFunctionExpression() if node.getname() in _FUNCTIONS:
                return _FUNCTIONS[node.getname()](*args)
            case parts.UnaryFunctionExpression() if node.getname() in _SMOOTH:
                return _smooth(node.getname()).rebuild(args)
        if node.is_fixed():
            return as_expression(pyo.value(node))
        name = node.getname() if isinstance(node, parts.NumericExpression) else f"the condition {node}"
        raise InputError(f"{name} cannot be converted; write it with smooth functions or abs.")

    def _entry(self, entry: Any) -> Expression:
        if entry.fixed:
            return as_expression(pyo.value(entry))
        if id(entry) not in self.entries:
            self._declare(entry.parent_component())
        self.used.add(id(entry))
        return self.entries[id(entry)]

    def _declare(self, component: Any) -> None:
        free = {key: entry for key, entry in component.items() if not entry.fixed}
        entries = self.columns[component.name] = list(free.values())
        shape = (len(free),) if component.is_indexed() else ()
        whole = [entry.is_integer() for entry in entries]
        for entry in (
            e for e, integer in zip(entries, whole, strict=True) if not (integer or e.is_continuous())
        ):
            raise InputError(
                f"{entry.name} has the domain {entry.domain}; give it an interval of reals or integers."
            )
        limits = np.array([entry.bounds for entry in entries], float)
        low, high = np.where(np.isnan(limits), [-np.inf, np.inf], limits).T.reshape(2, *shape)
        # A lower bound of 0 on all is the variable's sign, as one would write it here.
        nonneg = bool(np.all(low >= 0))
        low = np.where(nonneg & (low == 0), -np.inf, low)
        index = list(free) if shape else None
        x = Variable(component.name, nonneg=nonneg, integer=np.reshape(whole, shape), index=index)
        bounds = {"lb": (">=", low), "ub": ("<=", high)}
        self.bounds.append(
            {
                f"{x.name}_{end}": Constraint(x, op, b)
                for end, (op, b) in bounds.items()
                if np.isfinite(b).any()
            }
        )
        self.entries |= zip(map(id, entries), x.iloc if shape else [x], strict=True)


@cache
def _smooth(name: str) -> Expression:
    """That function of some variable."""
    return as_expression(getattr(sympy, name)(sympy.Symbol("z")))
