"""The commands and their options. Each names its work to `run`, which loads it only then."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from convexkit.cli.running import run

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

Problem = Annotated[
    str, Argument(metavar="PROBLEM", help="A registered name, a model's file, a typed .txt, or file.py:name.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="Stop after this long.")]
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A LIBSVM, CSV or TSV file, maybe compressed; or a folder or pattern of Parquet or CSV parts.",
    ),
]
Header = Annotated[
    bool | None,
    Option(
        "--header/--no-header", help="Whether a table's first row names its columns.  [default: inferred]"
    ),
]
Decimal = Annotated[Literal[".", ","] | None, Option(help="A table's decimal mark.  [default: inferred]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="The Dask scheduler that works on parts.")]


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"convexkit {version('convexkit')}")
        raise typer.Exit


@app.callback()
def convexkit(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Derive duals, solve, check and prove optima, and train SVMs. Start with `convexkit demo`.

    The exit status is 0 if the answer is established, 1 if it is not or a check fails, and 2 for bad input.
    """


@app.command()
def demo(json: Json = False) -> None:
    """Take an SVM from its primal to its dual, solution and gap."""
    run("demo:demo", **locals())


@app.command("list")
def names(json: Json = False) -> None:
    """List the registered problems."""
    run("verbs:names", **locals())


@app.command()
def dual(
    problem: Problem,
    relax: Annotated[
        list[str] | None, Option(metavar="NAME", help="Price only this constraint. May be repeated.")
    ] = None,
    eliminate: Annotated[
        list[str] | None, Option(metavar="NAME", help="Optimise this multiplier out. May be repeated.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also write it: .tex, .json, or else text.")
    ] = None,
    json: Json = False,
) -> None:
    """Derive a problem's dual, step by step."""
    run("verbs:dual", **locals())


@app.command()
def solve(
    problem: Problem,
    solver: Annotated[
        str | None, Option(metavar="NAME", help="cvxopt, clarabel, highs, scipy, or another that CVXPY has.")
    ] = None,
    tol: Annotated[float, Option(help="The accuracy to aim for.")] = 1e-8,
    time_limit: TimeLimit = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the point here, as JSON for `check`.")
    ] = None,
    json: Json = False,
) -> None:
    """Solve a problem, and check the answer."""
    run("verbs:solve", **locals())


@app.command()
def check(
    problem: Problem,
    point: Annotated[Path, Argument(metavar="POINT", help="As `solve --out` writes it, or a solver's file.")],
    tol: Annotated[float, Option(help="The tolerance of each condition.")] = 1e-6,
    json: Json = False,
) -> None:
    """Check anyone's answer: the KKT conditions and the gap."""
    run("verbs:check", **locals())


@app.command()
def prove(
    problem: Problem,
    time_limit: TimeLimit = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the certificate here, for `verify`.")
    ] = None,
    json: Json = False,
) -> None:
    """Prove bounds on the optimum, rounding errors included."""
    run("verbs:prove", **locals())


@app.command()
def verify(
    problem: Problem,
    certificate: Annotated[Path, Argument(metavar="CERTIFICATE", help="As `prove --out` writes it.")],
    json: Json = False,
) -> None:
    """Recompute a certificate's bounds, with no solver."""
    run("verbs:verify", **locals())


@app.command()
def explain(
    problem: Problem,
    relax: Annotated[
        list[str] | None, Option(metavar="NAME", help="With integers, price only this constraint.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also write it: .tex, .json, .txt, or else HTML.")
    ] = None,
    json: Json = False,
) -> None:
    """Tell the story, from the primal to what each multiplier is worth."""
    run("verbs:explain", **locals())


@app.command()
def svm(
    data: Data,
    task: Annotated[
        Literal["classification", "regression", "novelty"] | None,
        Option(
            help="Predict a class, a number, or whether a row is unlike these.  [default: classification]"
        ),
    ] = None,
    kernel: Annotated[
        Literal["linear", "rbf", "poly", "sigmoid"] | None,
        Option(help="The kernel.  [default: linear; rbf for novelty]"),
    ] = None,
    c: Annotated[
        list[float] | None,
        Option("-C", help="The price of a margin violation; inf is the hard margin.  [default: 1]"),
    ] = None,
    nu: Annotated[
        list[float] | None,
        Option(
            help="The most that may violate, as a share of the rows. It replaces -C in classification "
            "and --epsilon in regression.  [default: 0.5 for novelty]"
        ),
    ] = None,
    epsilon: Annotated[
        list[float] | None, Option(help="The error that a regression forgives.  [default: 0.1]")
    ] = None,
    gamma: Annotated[
        list[str] | None,
        Option(metavar="G", help="The kernel's scale: a number, scale or auto.  [default: scale]"),
    ] = None,
    cv: Annotated[
        int | None,
        Option(
            metavar="K",
            min=2,
            help="Cross-validate in K folds, and choose among repeated -C, --nu, --epsilon and --gamma.",
        ),
    ] = None,
    balanced: Annotated[bool, Option("--balanced", help="Give each class the same total weight.")] = False,
    probability: Annotated[
        bool, Option("--probability", help="Also learn what `predict --probabilities` needs.")
    ] = False,
    degree: Annotated[int | None, Option(help="The degree of poly.  [default: 3]")] = None,
    coef0: Annotated[float | None, Option(help="The constant of poly and sigmoid.  [default: 0]")] = None,
    intercept: Annotated[bool, Option(help="Whether to fit b.")] = True,
    tol: Annotated[float, Option(help="The relative duality gap to reach.")] = 1e-5,
    label: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The label, by name or position from 1.  [default: the last]"),
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave this column out. May be repeated.")
    ] = None,
    text: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Read this column as categories. May be repeated.")
    ] = None,
    missing: Annotated[
        Literal["fill", "drop"],
        Option(help="Fill a missing number with the median, or drop the training row."),
    ] = "fill",
    na_label: Annotated[
        Literal["class", "missing"] | None,
        Option(help="What a label such as NA or null is.  [default: inferred]"),
    ] = None,
    header: Header = None,
    decimal: Decimal = None,
    standardize: Annotated[
        bool, Option("--standardize", help="Give each feature mean 0 and variance 1.")
    ] = False,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Report the accuracy or error on this data.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="MODEL", help="Save the model here, for `predict`.")] = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Train an SVM on a file, and certify it by its duality gap."""
    run("svm:train", **locals())


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="As `svm --out` writes it.")],
    data: Data,
    scores: Annotated[bool, Option("--scores", help="Add the decision values, under a header.")] = False,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add each class's probability, under a header.")
    ] = False,
    header: Header = None,
    decimal: Decimal = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the labels here instead.")] = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Print a saved model's label or number for each row of a file."""
    run("svm:predict", **locals())
