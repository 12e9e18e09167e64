"""A problem: an objective and named constraints, as an immutable value."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, filterfalse
from typing import Any, NoReturn, TypeVar

import numpy as np
import sympy
from sympy.core.relational import Relational

from convexkit.book import primal_page
from convexkit.errors import InputError
from convexkit.expressions import (
    Constant,
    Constraint,
    Expression,
    Number,
    Parameter,
    Size,
    Variable,
    as_expression,
    is_bound,
    substitute,
    variables_of,
    walk,
)
from convexkit.expressions.binding import bind, infer_sizes, value_for
from convexkit.expressions.families import Family, is_family
from convexkit.expressions.gathering import WRITTEN
from convexkit.expressions.labels import Axes, EntryNames, warn_of_two_orders
from convexkit.expressions.leaves import Named
from convexkit.expressions.notation import Written
from convexkit.expressions.recurrences import RULE, STATE, completed
from convexkit.expressions.shapes import describe, formula, is_known
from convexkit.expressions.splicing import in_place_of, is_formula
from convexkit.expressions.symbolic import from_sympy
from convexkit.expressions.values import dense, stored
from convexkit.expressions.writing import gathered

T = TypeVar("T")


class ByName(dict[str, T]):
    """A mapping that does not change."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("Problems do not change; build another with minimize or maximize.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return ByName, (dict(self),)


@dataclass(frozen=True, eq=False, repr=False)
class Problem(Written):
    """Made by `minimize` and `maximize`."""

    sense: str  # "minimize" or "maximize"
    objective: Expression
    constraints: Mapping[str, Constraint]
    variables: Mapping[str, Variable]
    parameters: Mapping[str, Parameter]
    sizes: Mapping[str, int]  # the named sizes that are known
    solver: Callable[..., Any] | None = None  # a registered solver, which `solve` prefers
    statement: Statement | None = None  # as written, before sizes were filled in

    @property
    def direction(self) -> int:
        """+1 or −1, so that direction·objective is minimised."""
        return 1 if self.sense == "minimize" else -1

    @property
    def expressions(self) -> list[Expression]:
        """The objective, then each constraint's function."""
        return [self.objective, *(constraint.function for constraint in self.constraints.values())]

    def bind(self, /, **values: Any) -> Problem:
        """A new problem with these values for its parameters, or for sizes that no data fixes.

        A parameter may also be given an expression, whose variables then join the problem.
        """
        formulas = {name: v for name, v in values.items() if name in self.parameters and is_formula(v)}
        data = {name: value for name, value in values.items() if name not in formulas}
        if not formulas:
            return self._with_data(data)
        shapes = {name: z.dims for name, v in formulas.items() if is_known((z := as_expression(v)).shape)}
        data |= infer_sizes(walk(*(self.parameters[name] for name in shapes)), shapes, {})
        return (self._with_data(data) if data else self)._with_formulas(formulas)

    def _with_data(self, values: dict[str, Any]) -> Problem:
        assert self.statement is not None
        return replace(self.statement.bound(values).problem(), solver=self.solver)

    def _with_formulas(self, formulas: dict[str, Any]) -> Problem:
        new = {name: in_place_of(self.parameters[name], value) for name, value in formulas.items()}
        nodes = list(walk(*self.expressions))
        if any(node.costly for node in nodes):
            raise InputError("This dual has no closed form, so its parameters can be bound only to data.")
        places = {z: new[z.name] for z in nodes if isinstance(z, Parameter) and z.name in new}
        constraints = {name: c.substituted(places) for name, c in self.constraints.items()}
        return _problem(self.sense, substitute(self.objective, places), constraints)

    def as_written(self) -> Problem:
        """The same problem with its long sums and lists as they were before they were gathered."""
        if (written := self.statement) is None:
            return self
        loops = {node: node.memo[WRITTEN] for node in walk(*written.roots) if WRITTEN in node.memo}
        constraints = {name: c.substituted(loops) for name, c in written.constraints.items()}
        changes = {"objective": substitute(written.objective, loops), "constraints": constraints}
        return replace(written, **changes).problem() if loops else self  # type: ignore[arg-type]

    @property
    def integers(self) -> list[Variable]:
        """The variables that are declared integer or boolean."""
        return [v for v in self.variables.values() if v.integer]

    def continuous(self) -> Problem:
        """The problem without integrality. A boolean x becomes x ≥ 0, with a constraint x_ub: x ≤ 1."""
        if not self.integers:
            return self
        assert self.statement is not None
        written = self.statement
        twins = {v: v.continuous() for v in variables_of(*written.roots) if v.integer}
        constraints = {name: c.substituted(twins) for name, c in written.constraints.items()}
        for v in (v for v in twins if v.boolean):
            name = f"{v.name}_ub"
            while name in constraints or name in self.variables or name in self.parameters:
                name += "_"
            constraints[name] = twins[v] <= 1
        variables = tuple(twins.get(v, v) for v in written.variables)
        objective = substitute(written.objective, twins)
        return replace(written, objective=objective, constraints=constraints, variables=variables).problem()

    def require_continuous(self, what: str) -> None:
        """Raise if a variable is an integer; `what` names the thing that needs there to be none."""
        if self.integers:
            raise InputError(
                f"{self.integers[0].title} takes whole numbers, but {what} is only for continuous variables; "
                "problem.continuous() is the problem without integrality."
            )

    def require_data(self) -> None:
        """Raise unless every parameter and size has a value."""
        unbound = [name for name, parameter in self.parameters.items() if parameter.value is None]
        if missing := unbound or _size_names(walk(*self.expressions, *self.variables.values())):
            example = ", ".join(f"{name}=..." for name in missing)
            raise InputError(
                f"No value is bound to {', '.join(missing)}; call problem.bind({example}) first."
            )

    def point(self, given: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """The variables' values in `given`, as float arrays whose shapes are checked."""
        recurrent = STATE in self.variables and RULE in self.constraints and STATE not in given
        found = {
            name: value_for(variable, given)
            for name, variable in self.variables.items()
            if not (recurrent and name == STATE)
        }
        return found | {STATE: completed(found, self.constraints[RULE])} if recurrent else found

    def labels(self, name: str) -> Axes | None:
        """The labels along each axis of a variable, a parameter, or a constraint and its multiplier."""
        if name not in self.constraints:
            return (self.variables.get(name) or self.parameters[name]).labels
        names = self.constraints[name].labels
        return names.axes if isinstance(names, EntryNames) else (names,) if names else None

    def to_cvxpy(self) -> Any:
        """The same problem in CVXPY, with our variables' names, and our constraints first and in order."""
        from convexkit.analysis.cones import ConeModel

        return ConeModel(self).problem

    def written(self, latex: bool) -> str:
        return primal_page(self).written(latex, self.sense)


@dataclass(frozen=True, eq=False)
class Statement:
    """What the user wrote, and the data bound to it so far."""

    sense: str
    objective: Expression
    constraints: dict[str, Constraint]
    variables: tuple[Variable, ...] = ()  # listed first, whether or not they occur
    parameters: dict[str, Parameter] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)

    @property
    def roots(self) -> list[Expression]:
        sides = (part for c in self.constraints.values() for part in (c.lhs, c.rhs, c.function))
        return [*self.variables, self.objective, *sides]

    def bound(self, values: dict[str, Any]) -> Statement:
        nodes = list(walk(*self.roots))
        declared = {node.name: node for node in nodes if isinstance(node, Parameter)}
        parameters, sizes = dict(self.parameters), dict(self.sizes)
        labelled = [axis for node in nodes if isinstance(node, Variable) for axis in node.labels or ()]
        for name, value in values.items():
            if name in declared:
                parameters[name] = declared[name].bound(value, relabel=not labelled)
            elif name not in _size_names(nodes):
                raise InputError(
                    f"The problem has no parameter {name!r}; it has {', '.join(declared) or 'none'}."
                )
            elif isinstance(value, int | np.integer) and value > 0:
                sizes[name] = int(value)
            else:
                raise InputError(f"The size {name} was given {value!r}; give a whole number above 0.")
        unaligned = [parameters[name] for name in values if name in declared and not declared[name].labels]
        _warn_of_orders(unaligned, [parameters.get(getattr(node, "name", ""), node) for node in nodes])
        return replace(self, parameters=parameters, sizes=sizes)

    def problem(self) -> Problem:
        nodes = list(walk(*self.roots))
        parameters = {node.name: node for node in nodes if isinstance(node, Parameter)} | self.parameters
        shapes = {name: p.value.shape for name, p in parameters.items() if p.value is not None}
        named = self.sizes or any(type(dim) is not int for node in nodes for dim in node.shape)
        sizes = infer_sizes(nodes, shapes, self.sizes) if named else {}
        new: dict[Expression, Any] = (
            bind(self.roots, parameters, sizes)
            if sizes or self.parameters
            else {node: node for node in nodes}
        )
        constraints = ByName(
            {name: c.with_sides(new[c.lhs], new[c.rhs]) for name, c in self.constraints.items()}
        )
        variables = ByName({node.name: new[node] for node in nodes if isinstance(node, Variable)})
        data = ByName({node.name: new[node] for node in nodes if isinstance(node, Parameter)})
        problem = Problem(
            self.sense, new[self.objective], constraints, variables, data, ByName(sizes), statement=self
        )
        if any(_is_infinite(new[node]) for node in nodes if not node.args):
            _check_infinities(problem)
        return problem


def minimize(f: Any, subject_to: Any = ()) -> Problem:
    """The problem of minimising f. A dict of constraints names each one and its multiplier."""
    return _problem("minimize", f, subject_to)


def maximize(f: Any, subject_to: Any = ()) -> Problem:
    """The problem of maximising f. A dict of constraints names each one and its multiplier."""
    return _problem("maximize", f, subject_to)


def _problem(sense: str, f: Any, subject_to: Any) -> Problem:
    objective = as_expression(f)
    if any(dim != 1 for dim in objective.shape):
        raise InputError(
            f"The objective {objective.brief()} has the shape {describe(objective.shape)}; sum it to a "
            "scalar."
        )
    objective = objective[(0,) * objective.ndim] if objective.shape else objective
    objective, constraints, leaves = gathered(objective, _named(subject_to, objective))
    aligns = any(isinstance(leaf, Variable) and leaf.labels for leaf in leaves)
    _warn_of_orders(
        [z for z in leaves if isinstance(z, Constant if aligns else Constant | Parameter)], leaves
    )
    written = Statement(sense, objective, constraints)
    named = [leaf.bare or leaf if isinstance(leaf, Variable) else leaf for leaf in leaves]
    if any(isinstance(leaf, Variable) and leaf.origin is not None for leaf in named):
        written = _with_one_variable_a_symbol(written)
        named = list(walk(*written.roots))
    else:  # gathering keeps their order
        written = replace(written, variables=tuple(leaf for leaf in named if isinstance(leaf, Variable)))
    owners: dict[str, Any] = dict(written.constraints)
    for leaf in named:
        if isinstance(leaf, Named) and (other := owners.setdefault(leaf.name, leaf)) is not leaf:
            kind = (
                "a constraint and its multiplier"
                if isinstance(other, Constraint)
                else f"another {type(other).__name__}"
            )
            raise InputError(
                f"{leaf.title} has the same name as {kind}; give each its own, or use one object twice."
            )
    return written.problem()


def _warn_of_orders(data: list[Any], leaves: list[Expression]) -> None:
    """Data that was aligned has left its labels behind, so data that still has some went by position."""
    if by_position := [axis for leaf in data for axis in leaf.labels or () if axis is not None]:
        others = set(leaves) - set(data)
        warn_of_two_orders(
            by_position, [a for z in leaves if z in others for a in z.labels or () if a is not None]
        )


def _named(subject_to: Any, objective: Expression) -> Mapping[str, Constraint | Family]:
    if isinstance(subject_to, Mapping):
        if strange := [name for name in subject_to if not isinstance(name, str) or not name]:
            raise InputError(f"A constraint is named {strange[0]!r}; name it with a string.")
        return {
            name: Family.of(name, item, _constraint) if is_family(item) else _constraint(item, repr(name))
            for name, item in subject_to.items()
        }
    subject_to = () if subject_to is None else subject_to
    several = is_family(subject_to)
    constraints = [
        _constraint(item, str(i)) for i, item in enumerate(subject_to if several else [subject_to], 1)
    ]
    # A dual written by hand has variables of these very names.
    taken = {z.name for z in walk(objective, *(c.function for c in constraints)) if isinstance(z, Named)}
    lambdas, nus = (filterfalse(taken.__contains__, map(n.format, count(1))) for n in ("lambda_{}", "nu_{}"))
    return {next(nus if c.kind == "equality" else lambdas): c for c in constraints}


def _constraint(item: Any, name: str) -> Constraint:
    if isinstance(item, Constraint | Relational):
        return item if isinstance(item, Constraint) else from_sympy(item)
    if isinstance(item, bool | np.bool_ | sympy.logic.boolalg.BooleanAtom):
        raise InputError(
            f"Constraint {name} is the plain value {item}: it was decided before it got here. Put a "
            "Variable on one side; write ck.sum for a sum that may be empty; with SymPy, write "
            "Eq(a, b) for a == b, and leave out what a symbol's assumptions already say."
        )
    raise InputError(f"Constraint {name} is a {type(item).__name__}; write it with <=, >=, ==, >> or <<.")


def _with_one_variable_a_symbol(written: Statement) -> Statement:
    """SymPy formulas are converted one by one, so each mention of a symbol arrives as its own Variable."""
    first: dict[sympy.Symbol, Expression] = {}
    mentions = [
        node for node in walk(*written.roots) if isinstance(node, Variable) and node.origin is not None
    ]
    same: dict[Expression, Expression] = {node: first.setdefault(node.origin, node) for node in mentions}
    constraints = {name: c.substituted(same) for name, c in written.constraints.items()}
    return replace(written, objective=substitute(written.objective, same), constraints=constraints)


def _size_names(nodes: Iterable[Expression]) -> list[str]:
    dims = {
        dim
        for node in nodes
        for dim in ((node.dim,) if isinstance(node, Size) else node.shape)
        if isinstance(dim, str)
    }
    return sorted({symbol.name for dim in dims for symbol in formula(dim).free_symbols})


def infinite_leaf(expression: Expression) -> Expression | None:
    return next(filter(_is_infinite, walk(expression)), None)


def _is_infinite(node: Expression) -> bool:
    if isinstance(node, Number):
        return math.isinf(node.decimal or 0)
    return (
        isinstance(node, Parameter | Constant)
        and node.value is not None
        and np.isinf(stored(node.value)).any()
    )


def _check_infinities(problem: Problem) -> None:
    """inf may stand only for an absent bound."""
    places = [("the objective", problem.objective, 0)]
    for name, c in problem.constraints.items():
        loose = {"<=": 1, ">=": -1}.get(c.op, 0)  # the sign of an infinite right side that constrains nothing
        places += [(f"constraint {name!r}", c.lhs, -loose), (f"constraint {name!r}", c.rhs, loose)]
    for place, side, loose in places:
        if (leaf := infinite_leaf(side)) is None or (loose and side.is_constant and not is_bound(side)):
            continue
        if not (loose and side.is_constant and np.all(loose * dense(side.value) > -np.inf)):
            raise InputError(
                f"{leaf.title if isinstance(leaf, Parameter) else 'The data'} in {place} holds inf, which "
                "may stand only for an absent bound, as in x <= inf or x >= -inf; give finite numbers."
            )
