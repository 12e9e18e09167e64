"""The immutable, shaped tree in which problems are written."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np

from convexkit.errors import InputError
from convexkit.expressions import signs
from convexkit.expressions.notation import words
from convexkit.expressions.operators import Operators
from convexkit.expressions.shapes import Dim, Shape, broadcast, describe, is_known
from convexkit.expressions.values import Value, dense

if TYPE_CHECKING:
    from convexkit.expressions.constraint import Constraint

T = TypeVar("T")

MAX_DEPTH = 220  # nested operations; a long sum is flat and does not count
RECURRENT = 200  # an affine expression may nest without limit: past this depth, a problem gives it states


class on_demand(Generic[T]):
    """An attribute that is worked out when first used, after that of the arguments and without recursion.

    Most of the nodes that a loop builds are gathered into arrays before anything asks.
    """

    def __init__(self, rule: Callable[[Any], T]) -> None:
        self.rule, self.name = rule, rule.__name__

    def __get__(self, root: Any, owner: Any = None) -> T:
        if root is None:
            return self  # type: ignore[return-value]
        ready = all(self.name in vars(arg) for arg in root.args)
        for node in [root] if ready else walk(root, into=lambda node: self.name not in vars(node)):
            if self.name not in vars(node):
                vars(node)[self.name] = self.rule(node)
        return vars(root)[self.name]


class Expression(Operators):
    """A node: its arguments, its shape, and what follows from them alone.

    Jacobians are taken between arrays flattened in C order.
    """

    smooth = True  # differentiable inside its domain
    broadcasts = False  # acts entry by entry
    commutes = False
    costly = False  # each value takes a solve
    symmetric = False

    shape: Shape = ()
    options: dict[str, Any] = {}  # noqa: RUF012

    def __init__(self, *args: Expression, **options: Any) -> None:
        fields = vars(self)
        fields.update(args=args, options=options, memo={}, depth=1)
        fields["shape"] = self.find_shape()
        # 0 for data, 1 for affine, 2 for quadratic, and inf for what is no polynomial.
        degree = 0 if args and not any(arg.degree for arg in args) else self.find_degree()
        self.args: tuple[Expression, ...]
        self.depth: int = depth_over(args, degree)
        self.degree: float = degree

    @classmethod
    def scalar(cls, **fields: Any) -> Self:
        """A scalar node from its `args`, `depth` and `degree`, at a fraction of the cost, for loops."""
        node = object.__new__(cls)
        object.__setattr__(node, "__dict__", fields)
        return node

    def twin(self, **changes: Any) -> Self:
        """Another node for the same formula."""
        return self.scalar(**vars(self) | {"memo": {}} | changes)

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """What has been worked out about it; see `remembered`."""
        return {}

    @on_demand
    def sign(self) -> signs.Sign:
        return self.find_sign()

    @on_demand
    def key(self) -> bytes:
        """Equal keys mean equal formulas; `==` is taken, since it makes a constraint."""
        keys = [arg.key for arg in self.args]
        written = (type(self).__qualname__, sorted(keys) if self.commutes else keys, self.identity())
        return hashlib.blake2b(repr(written).encode(), digest_size=16).digest()

    # What a kind of node defines.

    def find_shape(self) -> Shape:
        shape: Shape = ()
        for arg in self.args:
            if (wider := broadcast(shape, arg.shape)) is None:
                listed = " and ".join(
                    f"{arg.brief()} of shape {describe(arg.shape)}" for arg in self.args[-2:]
                )
                raise InputError(
                    f"Shapes do not fit: {listed}. Sizes must be equal or 1, counted from the right."
                )
            shape = wider
        return shape

    def find_sign(self) -> signs.Sign:
        return signs.ANY

    def find_degree(self) -> float:
        return math.inf

    def identity(self) -> Any:
        return self.options

    def numeric(self, *values: Value) -> Value:
        """The value, given those of the arguments. It is not finite outside the domain."""
        raise NotImplementedError

    def partial(self, i: int, *values: Value) -> Value:
        """The Jacobian in argument i; at a kink, one subgradient."""
        raise NotImplementedError

    def second(self, weight: np.ndarray, *values: Value) -> dict[tuple[int, int], Value]:
        """The nonzero blocks (i, j) of the Hessian of ⟨weight, self⟩ in the arguments."""
        return {}

    def domain(self) -> list[Constraint]:
        """The closure of the set on which this one operation is defined."""
        return []

    def paired_sizes(self) -> list[tuple[Dim, Dim]]:
        """Sizes that this operation needs to be equal."""
        shapes = [arg.shape for arg in self.args] if self.broadcasts else []
        return [
            pair for s in shapes for pair in zip(s[::-1], self.shape[::-1], strict=False) if 1 not in pair
        ]

    def rebuild(self, args: list[Expression], **options: Any) -> Expression:
        """The same operation on other arguments."""
        if not options and all(new is old for new, old in zip(args, self.args, strict=True)):
            return self
        return type(self)(*args, **self.options | options)

    # What follows.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dims(self) -> tuple[int, ...]:
        """The shape, for numeric work."""
        if not is_known(self.shape):
            raise InputError(
                f"{self.brief()} has the shape {describe(self.shape)}; bind data that fixes its sizes."
            )
        return tuple(map(int, self.shape))

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @property
    def nonneg(self) -> bool:
        return self.sign <= signs.NONNEG

    @property
    def nonpos(self) -> bool:
        return self.sign <= signs.NONPOS

    @property
    def positive(self) -> bool:
        return self.sign <= signs.POSITIVE

    @property
    def is_constant(self) -> bool:
        return self.degree == 0

    @property
    def is_affine(self) -> bool:
        return self.degree <= 1

    @cached_property
    def value(self) -> Value:
        """The value of an expression in data alone, worked out once."""
        with np.errstate(all="ignore"):
            return self.numeric(*[arg.value for arg in self.args])

    def evaluate(self, point: Mapping[str, Any] | None = None) -> Any:
        """The number or array at a point, which gives each variable (and unbound parameter) by name."""
        from convexkit.expressions.binding import evaluate

        value = dense(evaluate(self, point or {}))
        return float(value) if value.ndim == 0 else np.array(value, dtype=float)

    def to_sympy(self) -> Any:
        from convexkit.expressions.symbolic import to_sympy

        return to_sympy(self)

    def written(self, latex: bool) -> str:
        from convexkit.expressions.printing import Printer

        if any(node.depth > MAX_DEPTH for node in walk(self)):
            return words("[a long recurrence]") if latex else "[a long recurrence]"
        return Printer(latex).show(self).text

    def alone(self, latex: bool) -> str:
        from convexkit.expressions.legend import with_legend

        if any(node.depth > MAX_DEPTH for node in walk(self)):
            return self.written(latex)
        return with_legend([self], latex, lambda printer: printer.show(self).text)

    def __setattr__(self, name: str, value: Any) -> None:
        if "degree" in self.__dict__:
            raise AttributeError(
                "Expressions do not change; problem.bind(...) gives a problem with other data."
            )
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        # The arguments go first and bare, so that a deep tree takes few stack frames to pickle.
        return (
            _restore,
            (type(self), *self.args),
            {k: v for k, v in vars(self).items() if k not in ("args", "memo", "before", "last")},
        )


def _restore(kind: type[Expression], *args: Expression) -> Expression:
    return kind.scalar(args=args)


def depth_over(args: tuple[Expression, ...], degree: float) -> int:
    """The depth of an operation of this degree. A recurrence will be cut short, and counts as shallow."""
    depth = 1 + max([arg.depth for arg in args], default=0)
    if depth <= RECURRENT or degree == 1:
        return depth
    depth = 1 + max(20 if arg.degree == 1 and arg.depth > RECURRENT else arg.depth for arg in args)
    if depth > MAX_DEPTH:
        raise InputError(
            f"An expression that is not affine in the variables is nested more than {MAX_DEPTH} operations "
            "deep; give its intermediate results variables and tie them with equalities."
        )
    return depth


def remembered(work: Callable[[Expression], T]) -> Callable[[Expression], T]:
    """A function of one expression that is worked out once for each."""

    @wraps(work)
    def once(node: Expression) -> T:
        if work not in node.memo:
            node.memo[work] = work(node)
        return node.memo[work]

    return once


def walk(*roots: Expression, into: Callable[[Expression], bool] | None = None) -> Iterator[Expression]:
    """Each node once, after its arguments; `into` says whose arguments to visit."""
    seen: set[Expression] = set()
    stack: list[tuple[Any, Iterator[Expression]]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                if (into is None or into(node)) and node.args:
                    stack.append((node, iter(node.args)))
                    break
                yield node
        else:
            if (node := stack.pop()[0]) is not None:
                yield node


def fold(rule: Callable[[Any, list[T]], T], *roots: Expression) -> dict[Expression, T]:
    """rule(node, results for its arguments), for every node."""
    results: dict[Expression, T] = {}
    for node in walk(*roots):
        results[node] = rule(node, [results[arg] for arg in node.args])
    return results


def substitute(expression: Expression, replacements: Mapping[Any, Expression]) -> Expression:
    def replace(node: Expression, args: list[Expression]) -> Expression:
        return replacements[node] if node in replacements else node.rebuild(args)

    return fold(replace, expression)[expression] if replacements else expression


def remembered_fold(rule: Callable[[Any, list[T]], T], root: Expression) -> T:
    """fold, keeping each node's result, so that only new nodes cost anything."""
    for node in () if rule in root.memo else walk(root, into=lambda node: rule not in node.memo):
        if rule not in node.memo:
            node.memo[rule] = rule(node, [arg.memo[rule] for arg in node.args])
    return root.memo[rule]
