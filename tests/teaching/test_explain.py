import json
import os
import pickle
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest

import convexkit as ck
from convexkit.expressions.notation import words
from convexkit.teaching.page import mathml

x, y = ck.Variable("x"), ck.Variable("y")
PLANE = ck.minimize((x - 3) ** 2 + y**2, {"wall": x <= 1, "floor": y >= -2})
NAMES = ["<script>", "a_b%", r"</svg></math>&amp;{$x^2$}\end", "größe 中"]


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def section(story, title):
    (text,) = (part["text"] for part in story.to_dict()["sections"] if part["title"].startswith(title))
    return " ".join(text.split())


@pytest.fixture(scope="module")
def awkward():
    a, b = map(ck.Variable, NAMES[:2])
    return ck.minimize((a - 2) ** 2 + (b - 1) ** 2, {NAMES[2]: a + b <= 1, NAMES[3]: a >= 0})


def test_the_story_comes_in_order():
    text = str(ck.explain(PLANE))
    marks = [
        "minimize",
        "L(x, y",
        "Step 1.",
        "maximize",
        "Slater",
        "stationarity",
        "Optimal",
        "inactive",
        "worth",
    ]
    assert sorted(marks, key=text.index) == marks


@pytest.mark.slow
def test_active_constraints_and_their_prices():
    story = ck.explain(PLANE)
    assert "x ≤ 1 active floor y ≥ −2 inactive, with 2 to spare" in section(story, "Which")
    assert "wall, and the optimal value falls by about 4·t" in section(story, "What")
    assert "floor" not in section(story, "What")
    degenerate = ck.explain(ck.minimize((x - 1) ** 2, [x <= 1]), {"x": 1})
    assert "active, yet its multiplier is 0" in section(degenerate, "Which")


@pytest.mark.slow
def test_a_solution_is_checked_again():
    other = ck.solve(ck.minimize(x**2 + y**2, PLANE.constraints))
    story = ck.explain(PLANE, other)
    assert other.status == "optimal" and section(story, "The solution").startswith("Not optimal")
    assert "worth" not in str(story)
    assert "violated by 4" in section(ck.explain(PLANE, {"x": 5, "y": 0}), "Which")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "title", "said"),
    [
        (ck.problems.get("svm.soft_margin"), "The solution", "none without data"),
        (ck.minimize(x, {"low": x >= 1, "high": x <= 0}), "The solution", "in conflict are low and high"),
        (ck.maximize(x, [x >= 1]), "The solution", "Unbounded"),
        (ck.problems.example("pitfall.duality_gap"), "Slater", "Strong duality fails"),
        (ck.problems.example("pitfall.concave"), "The dual problem", "bounds nothing"),
        (ck.problems.example("textbook.sdp"), "Which", "eigenvalues are 0"),
    ],
)
def test_other_endings(problem, title, said):
    assert said in section(ck.explain(problem), title)


@pytest.mark.slow
def test_a_large_problem_stays_readable():
    v = ck.Variable("v", 20_000)
    story = ck.explain(ck.minimize(ck.sum_squares(v), [v >= np.resize([1, -1], 20_000)]))
    assert "10,000 of 20,000 active" in str(story) and len(str(story)) < 6000


@pytest.mark.slow
def test_the_suffix_chooses_the_form(tmp_path):
    story = ck.explain(ck.problems.get("svm.hinge"))
    for name in ("a.txt", "a.json", "a.html"):
        story.save(tmp_path / name)
    text, facts, page = ((tmp_path / name).read_text("utf-8") for name in ("a.txt", "a.json", "a.html"))
    assert text == f"{story}\n" and json.loads(facts) == story.to_dict() and story._repr_html_() in page
    with pytest.raises(ValueError, match="cannot be written"):
        story.save(tmp_path / "absent" / "a.html")


@pytest.mark.slow
def test_mathml_keeps_every_row_and_knows_every_command():
    for name in ck.problems.names():
        dual = ck.dual(ck.problems.get(name))
        for formula in (dual, ck.kkt(dual.primal.continuous()), dual.steps[0].result):
            markup, latex = mathml(formula.written(True)), formula.written(True)
            assert "\\" not in markup and markup.count("<mtr>") == latex.count(r"\\") + latex.count(r"\begin")


@pytest.mark.slow
def test_the_page_renders_offline_and_names_stay_text(awkward, tmp_path):
    page = tmp_path / "story.html"
    ck.explain(awkward).save(page)
    source = page.read_text("utf-8")
    assert "<script" not in source and not re.search(r"https?:|(src|href)=\"(?!#|data:)|url\((?!#)", source)
    probe = """<script>
        const all = selector => [...document.querySelectorAll(selector)];
        const heights = selector => all(selector).map(e => e.getBoundingClientRect().height);
        const stacked = all("mfrac").map(f => [...f.children].map(e => e.getBoundingClientRect().top));
        document.title = JSON.stringify({
            math: heights("math"), svg: heights("figure > svg"), stacked, scripts: all("script").length,
            words: all("mtext").map(e => e.textContent).join("").replaceAll("\\u00a0", " "),
            labels: all("svg text").map(e => e.textContent), cells: all("td").map(e => e.textContent),
            fetched: performance.getEntriesByType("resource").length,
        });</script>"""
    page.write_text(source.replace("</body>", probe + "</body>"), "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [tool("chromium"), *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True).stdout
    seen = json.loads(unescape(re.search("<title>(.*?)</title>", dom)[1]))

    assert len(seen["math"]) >= 6 and min(seen["math"]) > 8
    assert len(seen["svg"]) == 2 and min(seen["svg"]) > 100
    assert seen["stacked"] and all(top < bottom for top, bottom in seen["stacked"])
    assert (seen["scripts"], seen["fetched"]) == (1, 0)
    assert set(NAMES) <= set(seen["cells"]) and set(NAMES[:2]) <= set(seen["labels"])
    assert "a_b%" in seen["words"] and "größe 中" in seen["words"] and "script" in seen["words"]


def compiled(source, folder):
    """The characters that pdflatex set on the pages."""
    shown = r"\showboxdepth=99 \showboxbreadth=9999 \tracingoutput=1 \begin{document}"
    (folder / "a.tex").write_text(source.replace(r"\begin{document}", shown), "utf-8")
    command = [tool("pdflatex"), "-interaction=batchmode", "-halt-on-error", "-draftmode", "a.tex"]
    status = subprocess.run(command, cwd=folder, capture_output=True, timeout=180).returncode
    log = (folder / "a.log").read_text("latin-1")
    assert status == 0 and "Missing character" not in log, log[-1500:]
    return "".join(re.findall(r"^\.+\\\w+/\S+ (.)$", log, re.MULTILINE))


def test_the_document_compiles_and_names_stay_text(awkward, tmp_path):
    ck.explain(awkward).save(tmp_path / "story.tex")
    source = (tmp_path / "story.tex").read_text("utf-8")
    text = compiled(source, tmp_path)
    assert r"a\_b\%" in source and "<script>" in text and "ab%" in text  # an underscore is set as a rule
    assert "[U+4E2D]" in text


@pytest.mark.slow
def test_every_result_compiles(awkward, tmp_path):
    solution, svm = ck.solve(awkward), ck.problems.example("svm.soft_margin")
    results = [
        awkward,
        solution,
        solution.report,
        ck.duality(awkward),
        ck.prove(awkward),
        ck.explain(awkward),
    ]
    results += [
        ck.kkt(awkward).cases(),
        ck.compare_duals(awkward, ck.Variable(NAMES[2])),
        ck.svm.geometry(svm),
    ]
    for name in ck.problems.names():
        results += [ck.dual(problem := ck.problems.get(name)).steps, ck.kkt(problem.continuous())]
    body = "\n\n".join(f"\\[{ck.latex(result)}\\]" for result in results)
    assert "[U+" not in body.replace("[U+4E2D]", "")
    start = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    assert "Optimal" in compiled(start + body + r"\end{document}", tmp_path)


def test_words_set_signs_as_mathematics():
    assert words("α₁ ≥ 5%") == r"{\alpha {}_{1}}\text{ }{\ge}\text{ 5\%}"


@pytest.mark.slow
@pytest.mark.parametrize("problem", [PLANE, ck.minimize(x, [x >= 1, x <= 0])])
def test_a_story_pickles_with_its_pictures(problem):
    story = ck.explain(problem)
    copy = pickle.loads(pickle.dumps(story))
    assert str(copy) == str(story) and "<svg" in copy._repr_html_()


@pytest.mark.slow
def test_a_page_is_not_passed_off_as_a_pdf(tmp_path):
    with pytest.raises(ck.ConvexkitError, match="pdflatex"):
        ck.explain(PLANE).save(tmp_path / "story.pdf")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_verdict_that_seems_at_odds_with_the_rest_is_explained():
    assert "need have no multipliers" in section(ck.explain(ck.minimize(x, [x**2 <= 0])), "The solution")
    concave = ck.minimize(-(x**2), [x >= -1, x <= 2])  # p* = −4 at x = 2, and d* = −∞
    best, worst = (section(ck.explain(concave, {"x": at}), "The solution") for at in (2, 0))
    assert "Optimal: the cases show it" in best and "Optimal:" not in worst


def test_duality_knows_what_the_cases_show():
    found = ck.duality(ck.parse("max xy s.t. x + y <= 4, x, y >= 0"))
    assert found.primal_bounds == (4, 4) and found.strong is False


def test_with_no_optimum_no_point_is_shown():
    story = ck.explain(ck.parse("min exp(-x) s.t. x >= 1"))
    assert section(story, "The solution").startswith("There is no optimum") and "worth" not in str(story)


@pytest.mark.slow
def test_a_small_problem_gets_its_cases_and_exact_answers():
    problem = ck.parse("min x^2 + y^2 s.t. x + y >= 16/3")
    for story in (ck.explain(problem), ck.explain(problem, ck.solve(problem))):
        assert "kept, with the value 128/9" in section(story, "The cases")
        assert "x = 8/3" in section(story, "The solution") and "2.66667" not in str(story)
        assert "p* = d* = 128/9" in section(story, "Slater")


@pytest.mark.slow
def test_symbols_are_explained_to_the_end():
    story = ck.explain(ck.parse("max a ln x + (1-a) ln y s.t. px + qy <= m given 0 < a < 1, p, q, m > 0"))
    assert "x = a·m/p" in section(story, "The solution") and "λ₁ = 1/m" in section(story, "What each")


@pytest.mark.slow
def test_the_point_explained_is_the_best_candidate():
    story = ck.explain(ck.parse("min x^4 - 8x^2 + 4x^3/3 s.t. x <= 9"))  # f′ = 4x(x² + x − 4)
    assert story.solution.primal["x"] == pytest.approx(-(1 + 17**0.5) / 2)
    assert "An optimum exists" in section(story, "The solution")


@pytest.mark.slow
def test_an_unbounded_problem_starts_from_a_modest_point():
    solution = ck.explain(ck.parse("min log x - y s.t. y >= x, x >= 1")).solution
    assert solution.status == "unbounded" and 1 <= solution.primal["x"] <= solution.primal["y"] < 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "point"),
    [("min x s.t. x^2 <= 0", {"x": 0}), ("max x s.t. y <= (1-x)^3, x, y >= 0", {"x": 1, "y": 0})],
)
def test_where_there_are_no_multipliers_every_verb_says_so(text, point):
    problem = ck.parse(text)
    report, cases, story = ck.check(problem, point), ck.kkt(problem).cases(), ck.explain(problem)
    assert report.has_multipliers is False and report.licq is False and not ck.duality(problem).dual_attained
    assert not cases.kept and [case.primal for case in cases.irregular] == [point]
    assert "need have no multipliers" in section(story, "The solution") and "worth" not in str(story)
    assert story.solution.sensitivity is None and story.proved


def test_a_heavy_penalty_hides_no_other_price():
    story = ck.explain(ck.parse("min 2x + 3y + 1000000000z s.t. x + y + z >= 100, x <= 60, x, y, z >= 0"))
    assert "multiplier is 0" not in section(story, "Which constraints")
    assert "λ₁ 3 +3 λ₂ 1 −1" in section(story, "What each")


def test_room_to_spare_beside_unix_times_is_room():
    story = ck.explain(ck.parse("min b s.t. a >= 1700000000, b >= a + 300, b <= 1700000900"))
    assert "inactive, with 600 to spare" in section(story, "Which constraints")
