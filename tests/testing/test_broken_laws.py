"""Each law says no to an atom or a solver with one fault."""

from dataclasses import replace

import numpy as np
import pytest

import convexkit as ck
from convexkit import atoms
from convexkit.expressions import signs
from convexkit.testing import assert_atom_laws, assert_problem_laws, atom_laws, problem_laws


class Square(ck.Atom):
    """z², written out and right."""

    curvature = ck.Atom.CONVEX

    def at(self, z):
        return z**2

    def slope(self, z):
        return 2 * z

    def bend(self, z):
        return 2 + 0 * z

    def conjugate(self, s, u):
        return ck.Conjugate(atoms.PowerRatio(u, s, p=2) / 4, maximiser=u / (2 * s))

    def cvxpy(self, model, z):
        return model.cp.square(z)


def square_with(**fault):
    return type("Faulty", (Square,), fault)


def conjugate_plus(error):
    return square_with(
        conjugate=lambda self, s, u: ck.Conjugate(Square.conjugate(self, s, u).value + error * s)
    )


class Hinge(atoms.Pos):
    """Its conjugate is right at every subgradient, but finite where it should not be."""

    def conjugate(self, s, u):
        return ck.Conjugate(0, [u >= 0])


class Shifted(atoms.Pos):
    """Its slope is right except at the kink."""

    def slope(self, z):
        return np.heaviside(z, 2)


ATOM_FAULTS = [
    ("value", square_with(at=lambda self, z: np.sum(z**2))),
    ("value", square_with(simplified=lambda self: ck.abs(*self.args))),
    ("domain", square_with(domain=lambda self: [self.args[0] >= 0])),
    ("domain", square_with(at=lambda self, z: np.sqrt(z) ** 4)),
    ("sign", square_with(find_sign=lambda self: signs.POSITIVE)),
    ("jacobian", square_with(slope=lambda self, z: 2.001 * z)),
    ("hessian", square_with(bend=lambda self, z: 1 + 0 * z)),
    ("subgradient", square_with(curvature=ck.Atom.CONCAVE)),
    ("subgradient", Shifted),
    ("monotonicity", square_with(monotonicity=lambda self, i: 1)),
    ("symmetry", square_with(homogeneous=1)),
    ("symmetry", square_with(at=lambda self, z: (z - 1) ** 2, even=True)),
    ("fenchel_young", conjugate_plus(1e-3)),
    ("fenchel_young", square_with(conjugate=lambda self, s, u: ck.Conjugate(u**2 / (4 * s)))),  # 0/0 at s = 0
    (
        "fenchel_young",
        square_with(conjugate=lambda *args: replace(Square.conjugate(*args), maximiser=args[2])),
    ),
    ("supremum", Hinge),
    ("supremum", conjugate_plus(1)),
    ("conic_form", square_with(cvxpy=lambda self, model, z: model.cp.abs(z))),
    ("printing", square_with(notation=("sq", "sq"))),
    ("printing", square_with(notation=("sq({0})", r"\left({0})"))),
]


@pytest.mark.slow
def test_the_atom_without_a_fault_passes():
    assert "FAILS" not in str(assert_atom_laws(Square, reference=np.square))
    assert_problem_laws(nearest(Square))


@pytest.mark.parametrize(("law", "atom"), ATOM_FAULTS)
def test_a_law_of_atoms_fails(law, atom):
    with pytest.raises(AssertionError, match=f"{law} +FAILS"):
        assert_atom_laws(atom, only=[law])


def test_a_reference_that_disagrees_fails():
    with pytest.raises(AssertionError, match="the reference is"):
        assert_atom_laws(Square, reference=np.abs, only=["value"])


def nearest(atom):
    x = ck.Variable("x", 2)
    return ck.minimize(ck.sum(atom(x)), {"nu": x[0] + 2 * x[1] == 3})


def doubled(self, s, u):
    return ck.Conjugate(2 * Square.conjugate(self, s, u).value)


class QuietLog(atoms.Log):
    def finite_where(self):
        return []


PROBLEM_FAULTS = [
    ("weak_duality", nearest(conjugate_plus(-5))),
    ("closed_form", nearest(conjugate_plus(-0.01))),
    ("closed_form", nearest(conjugate_plus(0.1))),
    ("closed_form", nearest(square_with(conjugate=lambda self, s, u: ck.Conjugate(0, [u == 0])))),
    ("printed_domain", nearest(square_with(conjugate=lambda self, s, u: ck.Conjugate(-QuietLog(u))))),
    ("strong_duality", nearest(conjugate_plus(0.01))),
    ("recovery", nearest(square_with(conjugate=doubled))),
    ("solver", replace(nearest(Square), solver=lambda problem, **limits: ({"x": np.ones(2)}, None))),
]


@pytest.mark.parametrize(("law", "problem"), PROBLEM_FAULTS)
def test_a_law_of_problems_fails(law, problem):
    with pytest.raises(AssertionError, match=f"{law} +FAILS"):
        assert_problem_laws(problem, only=[law])


def test_every_law_has_a_fault_that_breaks_it():
    assert {law for law, _ in ATOM_FAULTS} == set(atom_laws.LAWS)
    assert {law for law, _ in PROBLEM_FAULTS} == set(problem_laws.LAWS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: assert_atom_laws(Square, only=["nothing"]), "no law 'nothing'"),
        (lambda: assert_atom_laws(Square(2 * ck.Variable("z"))), "different variables"),
        (lambda: assert_atom_laws(square_with(at=lambda self, z: np.log(z - 1e6))), "need two points"),
        (lambda: assert_problem_laws(ck.problems.get("svm.hinge")), "No value is bound"),
    ],
)
def test_a_mistake_in_the_call_is_no_broken_law(call, message):
    with pytest.raises(ValueError, match=message):
        call()
