"""The laws that tie together an atom's value, derivatives, convex analysis and other forms."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from convexkit.errors import InputError
from convexkit.expressions import Atom, Sum, Variable
from convexkit.expressions.atom import NoConicForm
from convexkit.expressions.derivatives import values_at
from convexkit.expressions.notation import symbol
from convexkit.expressions.values import sign_of
from convexkit.problem import minimize
from convexkit.quiet import ignoring
from convexkit.results import Point
from convexkit.testing.conjugate_laws import fenchel_young, supremum
from convexkit.testing.laws import (
    SOLVED,
    Broken,
    Inapplicable,
    Laws,
    at_most,
    close,
    enforce,
    holds,
    shown,
)
from convexkit.testing.specimen import Specimen

EXACT, DIFFERENCES = 1e-9, 1e-5


def value(specimen: Specimen) -> None:
    """The value has the declared shape and agrees with the reference, and with the simplified form."""
    atom = specimen.atom
    for x in specimen.points + specimen.corners:
        own = specimen.value(x)
        others = {
            "its shape asks for": np.resize(own, atom.dims),
            "simplified, it is": atom.simplified().evaluate(x),
        }
        if specimen.reference:
            others["the reference is"] = specimen.reference(*(x[v.name] for v in specimen.variables))
        for words, other in others.items():
            if not close(own, other, EXACT):
                raise Broken(f"at {shown(x)} it is {shown(own)}, but {words} {shown(other)}")


def domain(specimen: Specimen) -> None:
    """The value is finite inside the declared domain, and not outside it."""
    declared = specimen.atom.domain()
    for x in list(specimen.anywhere())[:36:3] + specimen.points:
        finite = specimen.is_finite(x)
        if finite != all(holds(c, x, EXACT if finite else -EXACT) for c in declared):
            place = "outside" if finite else "inside"
            raise Broken(f"it is {shown(specimen.value(x))} at {shown(x)}, {place} its domain")


def sign(specimen: Specimen) -> None:
    """Every value has the declared sign."""
    for x in specimen.points + specimen.corners:
        if not sign_of(found := specimen.value(x)) <= specimen.atom.sign:
            raise Broken(f"it is {shown(found)} at {shown(x)}, against its declared sign")


def jacobian(specimen: Specimen) -> None:
    """The Jacobian agrees with differences of the value."""
    for x in specimen.points:
        _require_derivative(specimen, x, specimen.jacobian(x), specimen.value)


def hessian(specimen: Specimen) -> None:
    """The Hessian agrees with differences of the gradient."""
    for x in specimen.points[:2]:
        weight: dict[Any, np.ndarray] = {specimen.atom: specimen.weights()}

        def gradient(at: Point, weight: Any = weight) -> np.ndarray:
            return specimen.layout.gradient(weight, values_at(weight, at))

        _require_derivative(
            specimen, x, specimen.layout.hessian(weight, values_at(weight, x)).toarray(), gradient
        )


def subgradient(specimen: Specimen) -> None:
    """A convex atom lies above each tangent, and a concave one below, at its kinks too."""
    if not (curvature := specimen.atom.curvature):
        raise Inapplicable("it is neither convex nor concave")
    facts = [(x, specimen.value(x).ravel(), specimen.jacobian(x)) for x in specimen.points + specimen.corners]
    for (x, at_x, slope), (z, at_z, _) in permutations(facts, 2):
        tangent = at_x + slope @ (specimen.layout.pack(z) - specimen.layout.pack(x))
        if np.isfinite(slope).all() and not at_most(curvature * tangent, curvature * at_z, EXACT):
            raise Broken(
                f"it is {shown(at_z)} at {shown(z)}, but its tangent at {shown(x)} is {shown(tangent)}"
            )


def monotonicity(specimen: Specimen) -> None:
    """It rises or falls in each argument as declared, where it counts as infinite off its domain."""
    atom = specimen.atom
    claims = [
        (v, way) for i, v in enumerate(atom.args) if isinstance(v, Variable) and (way := atom.monotonicity(i))
    ]
    if not claims:
        raise Inapplicable("it declares none")
    outside = np.inf * (atom.curvature or np.nan)
    for v, way in claims:
        for x, z in permutations(specimen.points + specimen.corners + list(specimen.anywhere())[:2], 2):
            higher = x | {v.name: np.maximum(x[v.name], z[v.name])}
            low, high = (np.where(np.isfinite(f), f, outside) for f in map(specimen.value, (x, higher)))
            if not np.isnan([low, high]).any() and not at_most(way * low, way * high, EXACT):
                raise Broken(f"it goes from {shown(low)} at {shown(x)} to {shown(high)} at {shown(higher)}")


def symmetry(specimen: Specimen) -> None:
    """It is as even, mirrored, homogeneous and blind to transposition as declared."""
    if not (images := [(x, *image) for x in specimen.points for image in _images(specimen, x)]):
        raise Inapplicable("it declares none")
    for x, word, moved, factor in images:
        if not close(found := specimen.value(x | moved), expected := factor * specimen.value(x), EXACT):
            raise Broken(f"{word} asks for {shown(expected)} at {shown(x | moved)}, but it is {shown(found)}")


def conic_form(specimen: Specimen) -> None:
    """With its arguments held at a point, the optimum of the CVXPY form is the value there."""
    if not (curvature := specimen.atom.curvature):
        raise Inapplicable("it is neither convex nor concave")
    for x in specimen.points[:2]:
        weights = curvature * specimen.weights()
        problem = minimize(Sum(weights * specimen.atom), [v == x[v.name] for v in specimen.variables])
        try:
            with ignoring(".*CPP backend"):  # CVXPY 1.9's remark on its own speed
                found = problem.to_cvxpy().solve("CLARABEL") / weights.sum()
        except NoConicForm:
            raise Inapplicable("it has no form in CVXPY") from None
        if not close(found, expected := np.sum(weights * specimen.value(x)) / weights.sum(), SOLVED):
            raise Broken(f"its mean at {shown(x)} is {shown(expected)}, but CVXPY finds {shown(found)}")


def printing(specimen: Specimen) -> None:
    """The text and the LaTeX name every variable, and close every bracket."""
    for latex in (False, True):
        text = specimen.atom.written(latex)
        if missing := [v.name for v in specimen.variables if symbol(v.name, latex) not in text]:
            raise Broken(f"{text} does not show {missing[0]}")
        for opening, closing in [(r"\(", r"\)"), (r"(?<!\\)\{", r"(?<!\\)\}"), (r"\\left\b", r"\\right\b")]:
            if len(re.findall(opening, text)) != len(re.findall(closing, text)):
                raise Broken(f"the brackets of {text} do not match")


LAWS = {
    law.__name__: law
    for law in (
        *(value, domain, sign, jacobian, hessian),
        *(subgradient, monotonicity, symmetry, fenchel_young, supremum),
        *(conic_form, printing),
    )
}


def assert_atom_laws(
    atom: Any,
    *,
    reference: Callable[..., Any] | None = None,
    points: Sequence[Point] | None = None,
    seed: int = 0,
    only: Iterable[str] | None = None,
) -> Laws:
    """Fail unless an atom obeys the laws. Give it applied to small variables, or as a class of one argument.

    `reference` takes the variables' values and gives the value by other means. `points` are dicts by name
    inside the domain, for one that random search does not find. `only` names some of the laws.
    """
    __tracebackhide__ = True
    if isinstance(atom, type) and issubclass(atom, Atom):
        atom = atom(Variable("z", 3))
    moving = [arg for arg in atom.args if arg.degree] if isinstance(atom, Atom) else []
    if not moving or not all(isinstance(arg, Variable) for arg in moving) or len(set(moving)) < len(moving):
        raise InputError(
            f"The laws were given {atom!r:.60}; give an Atom class, or an atom whose arguments are data or "
            'different variables, such as Cosh(ck.Variable("z", 3)).'
        )
    specimen = Specimen(atom, np.random.default_rng(seed), points, reference)
    return enforce(LAWS, specimen, type(atom).__name__, only)


def _require_derivative(specimen: Specimen, x: Point, claimed: np.ndarray, f: Callable[[Point], Any]) -> None:
    at, unpack = specimen.layout.pack(x), specimen.layout.unpack
    steps = 1e-6 * np.diag(np.maximum(abs(at), 0.01))
    found = np.column_stack([np.ravel(f(unpack(at + h)) - f(unpack(at - h))) / (2 * h.sum()) for h in steps])
    if not close(claimed, found, DIFFERENCES):
        raise Broken(f"at {shown(x)} it is {shown(claimed)}, but differences give {shown(found)}")


def _images(specimen: Specimen, x: Point) -> Iterator[tuple[str, Point, float]]:
    """Each declared symmetry: its name, where it moves x, and the factor by which that changes the value."""
    atom, first = specimen.atom, specimen.atom.args[0]
    if isinstance(first, Variable):
        z = x[first.name]
        if atom.even:
            yield "even", {first.name: abs(z)}, 1.0
        if atom.mirrored:
            yield "mirrored", {first.name: -z}, 1.0
        if atom.homogeneous is not None:
            yield "homogeneous", {first.name: 1.5 * z}, 1.5 ** float(atom.homogeneous)
    for i in atom.symmetric_args:
        if isinstance(v := atom.args[i], Variable):
            yield "symmetric_args", {v.name: x[v.name].T}, 1.0
