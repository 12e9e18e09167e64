"""Each picture's marks are read back from the Axes and held against values worked by hand."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.svm import SVC

import convexkit as ck

x, y = ck.Variable("x"), ck.Variable("y")
PARABOLA = ck.minimize(x**2 + 1, {"lambda": (x - 2) * (x - 4) <= 0})
PLANE = ck.minimize((x - 3) ** 2 + (y - 3) ** 2, [x + 2 * y <= 4, 2 * x + y <= 4])
HARD = ck.problems.get("svm.hard_margin", X=[[0, 1], [1, 0], [1, 1], [-1, 0]], y=[1, 1, -1, 1])
PAIR = ck.problems.get("svm.soft_margin", X=[[0, 0], [1, 0]], y=[-1, 1], C=1)


def draw(picture, *arguments, projection=None, **options):
    ax = Figure().add_subplot(projection=projection)
    assert picture(*arguments, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="svg", dpi=30)
    return ax


def mark(ax, label):
    (artist,) = (a for a in ax.get_children() if str(a.get_label()).startswith(label))
    return artist


def arrows(ax):
    return [np.subtract(text.xy, text.xyann) for text in ax.texts if not text.get_text()]


def test_the_gradients_balance():
    objective, first, second = arrows(draw(ck.plots.feasible_set, PLANE))
    assert objective + first + second == pytest.approx(0, abs=1e-6)
    assert objective[0] < 0 and (first[1] / first[0], second[1] / second[0]) == pytest.approx((2, 0.5))


@pytest.mark.slow
def test_they_balance_at_a_kink_but_not_at_a_point_that_is_not_optimal():
    v = ck.Variable("v", 2)
    corner = ck.minimize(ck.sum_squares(v - [2, 0.5]), [ck.norm(v, 1) <= 1])
    assert sum(arrows(draw(ck.plots.feasible_set, corner))) == pytest.approx(0, abs=1e-6)
    assert "do not hold" in draw(ck.plots.feasible_set, PLANE, {"x": 0, "y": 1}).get_title("left")


def test_one_unknown_with_a_dollar_in_its_name():
    t = ck.Variable(r"$\frac$")
    ax = draw(ck.plots.feasible_set, ck.minimize(t**2, {"$_$": t >= 1}), limits=(-1, 3))
    at, value = mark(ax, "objective").get_data()
    assert value == pytest.approx(at**2) and (at[0], at[-1]) == (-1, 3)


def test_the_dual_function():
    m, g = mark(draw(ck.plots.dual_function, PARABOLA), "g(λ)").get_data()
    assert g == pytest.approx(1 + 8 * m - 9 * m**2 / (1 + m))


def test_a_window_that_leaves_out_the_best_multiplier():
    assert "meets" not in draw(ck.plots.dual_function, PARABOLA, over=[0, 0.5, 1]).get_title("left")


def test_the_dual_function_has_the_other_multipliers_at_their_best():
    ax = draw(
        ck.plots.dual_function, ck.maximize(x, [x <= 1, x <= 2]), constraint="lambda_1", over=[0, 0.5, 1]
    )
    assert mark(ax, "g(λ₁)").get_ydata() == pytest.approx([2, 1.5, 1])


@pytest.mark.slow
@pytest.mark.parametrize("projection", [None, "3d"])
def test_the_saddle(projection):
    ax = draw(ck.plots.saddle, PARABOLA, projection=projection)
    ridge = mark(ax, "inf over x")
    at, m, *_ = ridge.get_data_3d() if projection else ridge.get_data()
    assert at == pytest.approx(3 * m / (1 + m), abs=0.01)


@pytest.mark.slow
def test_the_supporting_line_shows_the_gap():
    ax = draw(ck.plots.value_set, ck.minimize(x**4 - 4 * x**2 + x, [x >= -0.5]))
    u, t = mark(ax, "the pairs").get_data()
    assert mark(ax, "supporting").get_label().endswith("slope −1, d* = −4.5")
    assert np.min(t + u) == pytest.approx(-4.5, abs=1e-3) and "a gap" in ax.get_title("left")
    assert "no gap" in draw(ck.plots.value_set, PLANE).get_title("left")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "optimum", "slope"),
    [
        (ck.minimize(x**2, [x >= 1]), lambda u: (1 - u) ** 2, -2),
        (ck.minimize(x**2, [x == 3]), lambda u: (3 + u) ** 2, 6),
        (ck.maximize(-(x**2), [x <= -1]), lambda u: -((1 - u) ** 2), 2),
    ],
)
def test_the_moved_constraint(problem, optimum, slope):
    ax = draw(ck.plots.perturbation, problem, over=[-0.5, 0, 0.5])
    u, p = mark(ax, "optimal value").get_data()
    assert p == pytest.approx(optimum(u)) and mark(ax, "slope").get_slope() == pytest.approx(slope)


def test_the_margin_and_its_slacks():
    ax = draw(ck.plots.margin, HARD)
    assert mark(ax, "3 support").get_offsets().tolist() == [[0, 1], [1, 0], [1, 1]]
    slacks = mark(draw(ck.plots.margin, PAIR), "slack").get_segments()  # w = (1, 0) and b = −½
    assert np.array(slacks)[:, :, 0] == pytest.approx(np.array([[0, -0.5], [1, 1.5]]))


@pytest.mark.parametrize(("features", "kernel"), [(1, "linear"), (5, "linear"), (5, "rbf"), (2, "rbf")])
def test_the_margin_of_a_fitted_svc(features, kernel):
    X = np.random.default_rng(0).normal(size=(30, features))
    svc = ck.svm.SVC(kernel=kernel).fit(X, X[:, 0] + np.resize([0.5, -0.5], 30) > 0)
    heights = mark(draw(ck.plots.margin, svc), f"{len(svc.support_)} support").get_offsets()[:, 1]
    rows = X[np.sort(svc.support_)]
    assert heights.tolist() == pytest.approx(
        rows[:, 1] if features == 2 else svc.decision_function(rows), abs=1e-4
    )


@pytest.mark.slow
def test_the_hulls_and_their_nearest_points():
    ends = mark(draw(ck.plots.hulls, HARD), "nearest").get_xydata()
    assert ends == pytest.approx(np.array([[0.5, 0.5], [1, 1]]))
    capped = ck.problems.get("svm.convex_hull", X=[[0], [2], [5], [9]], y=[-1, -1, 1, 1], cap=0.375)
    shrunk = [patch.get_xy()[:, 1] for patch in draw(ck.plots.hulls, capped).patches if patch.get_fill()]
    assert [end(hull) for hull in shrunk for end in (min, max)] == pytest.approx([6, 8, 0.5, 1.5])


def test_the_hinge_loss():
    assert mark(draw(ck.plots.hinge_loss, PAIR), "y = +1").get_offsets().tolist()[0] == pytest.approx(
        [0.5, 0.5]
    )
    m, loss = mark(draw(ck.plots.hinge_loss), "hinge").get_data()
    assert loss == pytest.approx(np.maximum(0, 1 - np.array(m)))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_gap_closes_round_the_optimum(kernel):
    problem = ck.problems.example("svm.soft_margin", kernel=kernel)
    ax, best = draw(ck.plots.convergence, problem), ck.solve(problem, "clarabel").value
    primal, dual = (mark(ax, side).get_ydata() for side in ("primal", "dual"))
    assert len(primal) > 4 and np.all(dual <= best + 1e-6) and np.all(primal >= best - 1e-6)
    assert primal[-1] == pytest.approx(dual[-1], rel=1e-5)


@pytest.mark.parametrize(
    ("picture", "problem", "options", "message"),
    [
        ("feasible_set", HARD, {}, "3 unknowns"),
        ("feasible_set", PLANE, {"limits": (0, 1)}, "each of the 2"),
        ("saddle", ck.minimize(x, [x >= 1, x <= 0]), {}, "infeasible"),
        ("margin", SVC(), {}, "Fit convexkit.svm.SVC"),
        ("saddle", ck.problems.get("textbook.qp"), {}, "No value is bound"),
        ("saddle", ck.minimize(ck.sum_squares(ck.Variable("v", 2000))), {}, "2,000 unknowns"),
        ("dual_function", ck.minimize(x**2), {}, "needs a constraint"),
        ("dual_function", ck.minimize(-(x**2), [x >= -1, x <= 2]), {}, "−∞ at every"),
        ("perturbation", PLANE, {"constraint": "mu"}, "lambda_1, lambda_2"),
        ("margin", PLANE, {}, "none of the SVM"),
        ("margin", "data.csv", {}, "given a str"),
        ("hulls", ck.problems.example("svm.hard_margin", kernel="rbf"), {}, "feature space"),
        ("convergence", [1, 2, 3], {}, "rows"),
    ],
)
def test_refusals(picture, problem, options, message):
    with pytest.raises(ValueError, match=message):
        draw(getattr(ck.plots, picture), problem, **options)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_an_infeasible_problem_shows_what_each_constraint_in_the_conflict_allows():
    ax = draw(ck.plots.feasible_set, ck.minimize(x, {"a": x >= 3, "b": x <= 1, "spare": x <= 9}))
    assert legend(ax) == ["a: x ≥ 3", "b: x ≤ 1"] and ax.get_title("left").startswith("Infeasible")
    a, b = (at[np.isfinite(row)] for at, row in (mark(ax, name).get_data() for name in ("a:", "b:")))
    assert (a.min(), b.max()) == pytest.approx((3, 1), abs=0.02)


@pytest.mark.slow
def test_a_conflict_may_be_with_the_domain_or_beside_absent_bounds():
    ax = draw(ck.plots.feasible_set, ck.minimize(y - ck.log(x), {"a": x <= -1}))
    assert legend(ax) == ["a: x ≤ −1", "domain: x ≥ 0"]
    v = ck.Variable("v", 2)
    ax = draw(ck.plots.feasible_set, ck.minimize(0, {"a": v >= [2, -np.inf], "b": v <= [1, np.inf]}))
    assert legend(ax) == ["a₁", "b₁"]


@pytest.mark.parametrize(
    ("problem", "direction"),
    [(ck.maximize(x, [x == 2 * y, y >= 0]), (2, 1)), (ck.minimize(3 * x, [x <= 1]), (-1, -3))],
)
def test_an_unbounded_problem_shows_its_ray(problem, direction):
    ax = draw(ck.plots.feasible_set, problem)
    (ray,) = arrows(ax)
    assert ax.get_title("left").startswith("Unbounded")
    assert ray / np.linalg.norm(ray) == pytest.approx(direction / np.linalg.norm(direction))


def words(ax):
    return {text.get_text() for text in ax.texts} - {""}


def test_constraints_and_gradients_are_named_and_the_set_is_framed():
    ax = draw(
        ck.plots.feasible_set, ck.parse("max 3x + 5y s.t. x <= 4, oven: y <= 6, 3x + 2y <= 18, x, y >= 0")
    )
    assert words(ax) >= {"λ₁: x ≤ 4", "oven: y ≤ 6", "λ₄: y ≥ 0", "∇f₀", "−3·∇oven", "−λ₂·∇f₂"}
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    assert np.all(low < 0) and np.all(high > [4, 6]) and np.all(high - low < 15) and ax.get_aspect() == 1
    assert all(np.all((low < text.xy) & (text.xy < high)) for text in ax.texts if hasattr(text, "xy"))


def test_the_gradient_of_the_objective_is_not_dwarfed():
    ax = draw(ck.plots.feasible_set, ck.parse("max y s.t. y <= 20x, y <= 2 - 20x, y >= -5"))
    lengths = np.linalg.norm(arrows(ax), axis=1)
    assert lengths == pytest.approx(lengths[0]) and "not to scale" in ax.get_title("left")


@pytest.mark.slow
def test_a_cusp_shows_why_kkt_fails():
    ax = draw(ck.plots.feasible_set, ck.parse("max x s.t. y <= (1 - x)^3, x, y >= 0"))
    directions = arrows(ax) / np.linalg.norm(arrows(ax), axis=1, keepdims=True)
    assert directions == pytest.approx(np.array([[1, 0], [0, 1], [0, -1]])) and "LICQ" in ax.get_title("left")


def by_hand(form):
    X, labels = np.array([[0, 1], [1, 0], [1, 1], [-1, 0]]), np.array([1, 1, -1, 1])
    v, c, s = ck.Variable("v", 2), ck.Variable("c"), ck.Variable("s", 4)
    return {
        "hard": ck.minimize(ck.norm(v), [labels * (X @ v - c) >= 1]),
        "slack": ck.minimize(v @ v / 2 + 99 * ck.sum(s), [labels * (X @ v + c) >= 1 - s, s >= 0]),
        "hinge": ck.minimize(ck.sum(ck.pos(1 - labels * (X @ v + c))) + ck.sum_squares(v) / 99),
        "typed": ck.parse("min u^2 + v^2 s.t. v + b >= 1, u + b >= 1, u + v + b <= -1, b - u >= 1"),
    }[form]


@pytest.mark.slow
@pytest.mark.parametrize("form", ["hard", "slack", "hinge", "typed"])
def test_the_margin_of_an_svm_written_by_hand(form):
    ax = draw(ck.plots.margin, by_hand(form))
    assert mark(ax, "3 support").get_offsets().tolist() == [[0, 1], [1, 0], [1, 1]]
    assert mark(ax, "y = −1").get_offsets().tolist() == [[1, 1]] and "0.3536" in ax.get_title("left")
