"""A certificate, and its JSON file."""

import decimal
import hashlib
import json
import math
import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpz

from convexkit.errors import InvalidCertificate
from convexkit.formats.files import FilePath, read_text, replacing
from convexkit.proofs.verifier.bounds import Arrays, Dual
from convexkit.results import Result
from convexkit.results.sheet import Sheet
from convexkit.results.tree import Leaf, Split, Tree

FORMAT, VERSION = "convexkit certificate", 2
MAX_DIGITS = 50_000  # of a numerator, and of the common denominator of an array
_RATIONAL = re.compile(r"(-?[0-9]+)(?:/(0*[1-9][0-9]*))?")

Bound = Fraction | float  # the float is ±inf


@dataclass(frozen=True, repr=False, eq=False)
class Certificate(Result):
    """lower ≤ p* ≤ upper, and what it takes to check that. `reasons` says why a bound is infinite."""

    lower: Bound
    upper: Bound
    infeasible: bool = False
    reasons: dict[str, str] = field(default_factory=dict)
    fingerprint: str | None = None
    enclosed: bool = False  # whether data matrices stand as operators, and are not written out
    point: Arrays | None = None
    dual: Dual | None = None
    rules: frozenset[str] = frozenset()  # the named rules by which the problem was read: see Program.may_use
    tree: Tree | None = None  # for an integer problem, in place of `dual`

    def save(self, path: FilePath) -> None:
        document = self._document()
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(document | {"checksum": _checksum(document)}) + "\n", "utf-8")

    def to_dict(self) -> dict[str, Any]:
        """The claim as strict JSON values: bounds as floats rounded outwards, and exactly as text."""
        return {
            "lower": _outwards(self.lower, -math.inf),
            "upper": _outwards(self.upper, math.inf),
            "exact": {"lower": _text(self.lower), "upper": _text(self.upper)},
            "infeasible": self.infeasible,
            "reasons": dict(self.reasons),
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Certificate) and self._document() == other._document()

    def _document(self) -> dict[str, Any]:
        def texts(values: np.ndarray) -> list[str | None]:
            return [None if value is None else str(value) for value in values]

        dual = self.dual and {
            "multipliers": [*map(texts, self.dual.multipliers)],
            "anchor": texts(self.dual.anchor),
        }
        return {
            "format": FORMAT,
            "version": VERSION,
            "problem": self.fingerprint,
            "lower": _text(self.lower),
            "upper": _text(self.upper),
            "infeasible": self.infeasible,
            "reasons": self.reasons,
            "enclosed": self.enclosed,
            "rules": sorted(self.rules),
            "point": None if self.point is None else [*map(texts, self.point)],
            "dual": dual,
            "tree": None if self.tree is None else [*map(_written_node, self.tree)],
        }

    def _sheet(self) -> Sheet:
        if self.infeasible:
            return Sheet(
                "Proved: the problem is infeasible.", [[("Note:", why) for why in self.reasons.values()]]
            )
        lower, upper = _decimal(self.lower, decimal.ROUND_FLOOR), _decimal(self.upper, decimal.ROUND_CEILING)
        if self.lower == self.upper:
            exact = _text(self.lower)
            facts = [("exactly", exact if len(exact) <= 60 else "a fraction, the same for both bounds")]
        elif isinstance(self.lower, Fraction) and isinstance(self.upper, Fraction):
            width = self.upper - self.lower
            relative = width / max(abs(self.lower), abs(self.upper))
            sizes = (_decimal(size, decimal.ROUND_CEILING, 2) for size in (width, relative))
            facts = [("width", "{} (relative {})".format(*sizes))]
        else:
            facts = [(f"no {side} bound", reason) for side, reason in self.reasons.items()]
        verdict = "Nothing proved" if (self.lower, self.upper) == (-math.inf, math.inf) else "Proved"
        return Sheet(f"{verdict}: {lower} ≤ p* ≤ {upper}", [facts])


def load(path: FilePath) -> Certificate:
    """The certificate in a file, well formed but not yet verified."""
    try:
        document = json.loads(read_text(path), parse_int=lambda text: int(_rational(text)))
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it is not a convexkit certificate")
        if (version := document["version"]) not in (1, VERSION):
            raise ValueError(f"it has format version {version!r:.20}; this release reads up to {VERSION}")
        certificate = _parse(document | {"rules": [], "tree": None} if version == 1 else document)
        if document.pop("checksum") != _checksum(document):
            raise ValueError("it was altered or damaged, since its checksum does not match")
    except (json.JSONDecodeError, RecursionError) as error:
        raise InvalidCertificate(f"{path} is refused: its JSON is damaged or cut off ({error})") from None
    except KeyError as error:
        raise InvalidCertificate(f"{path} is refused: it is damaged, and lacks {error}") from None
    except ValueError as error:
        raise InvalidCertificate(f"{path} is refused: {str(error).removeprefix(f'{path}: ')}") from None
    return certificate


def _parse(document: dict[str, Any]) -> Certificate:
    infeasible, dual = _typed(document["infeasible"], bool), _typed(document["dual"], dict | None)
    if dual is not None:
        dual = Dual(_arrays(dual["multipliers"], gaps=True), _array(dual["anchor"], gaps=True), infeasible)
    return Certificate(
        lower=_bound(document["lower"]),
        upper=_bound(document["upper"]),
        infeasible=infeasible,
        reasons={side: _typed(text, str) for side, text in _typed(document["reasons"], dict).items()},
        fingerprint=_typed(document["problem"], str | None),
        enclosed=_typed(document["enclosed"], bool),
        point=None if document["point"] is None else _arrays(document["point"], gaps=False),
        dual=dual,
        rules=frozenset(_typed(name, str) for name in _typed(document["rules"], list)),
        tree=None if document["tree"] is None else [*map(_node, _typed(document["tree"], list))],
    )


def _written_node(node: Split | Leaf) -> dict[str, Any]:
    if isinstance(node, Split):
        return {"split": list(node)}
    return {"rows": node.rows.tolist(), "multipliers": [*map(str, node.multipliers)], "ray": node.ray}


def _node(written: Any) -> Split | Leaf:
    if "split" in _typed(written, dict):
        column, at = (_typed(k, int) for k in _typed(written["split"], list))
        return Split(column, at)
    rows = [max(-1, min(_typed(k, int), 2**62)) for k in _typed(written["rows"], list)]
    return Leaf(np.array(rows, int), _array(written["multipliers"], gaps=False), _typed(written["ray"], bool))


def _typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"it is damaged, and holds {value!r:.40} where that cannot stand")
    return value


def _arrays(lists: Any, gaps: bool) -> Arrays:
    return [_array(texts, gaps) for texts in _typed(lists, list)]


def _array(texts: Any, gaps: bool) -> np.ndarray:
    values = [None if gaps and text is None else _rational(text) for text in _typed(texts, list)]
    if too_long(values):
        raise ValueError(
            f"its numbers are too long: the limit is {MAX_DIGITS:,} digits, over one denominator"
        )
    return np.array(values, object)


def too_long(values: Any) -> bool:
    common, most = fmpz(1), MAX_DIGITS * math.log2(10) - 10
    for value in dict(zip(map(id, values), values, strict=True)).values():  # each object once
        if value and max((common := common.lcm(value.q)).bit_length(), value.height_bits()) > most:
            return True
    return False


def _rational(text: Any) -> fmpq:
    if len(_typed(text, str)) > 2 * MAX_DIGITS:
        raise ValueError(f"a number of {len(text):,} characters is too long; the limit is {2 * MAX_DIGITS:,}")
    if not (match := _RATIONAL.fullmatch(text)):
        raise ValueError(f"it is damaged, and holds {text!r:.40} for a whole number or a fraction")
    return fmpq(fmpz(match[1]), fmpz(match[2] or 1))


def _bound(text: Any) -> Bound:
    return float(text) if text in ("inf", "-inf") else fraction(_rational(text))


def _checksum(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def _text(bound: Bound) -> str:
    return str(bound if abs(bound) == math.inf else fmpq(*bound.as_integer_ratio()))


def _decimal(bound: Bound, rounding: str, digits: int = 17) -> str:
    if abs(bound) == math.inf:
        return "∞" if bound > 0 else "-∞"
    return f"{decimal.Context(digits, rounding).divide(*bound.as_integer_ratio()):g}"


def _outwards(bound: Bound, direction: float) -> float | str:
    """The nearest float on the safe side, whether it is read in binary or as its shortest decimal."""
    value = float(_decimal(bound, decimal.ROUND_HALF_EVEN).replace("∞", "inf"))
    while math.isfinite(value) and any(
        reading > bound if direction < 0 else reading < bound for reading in (value, Fraction(repr(value)))
    ):
        value = math.nextafter(value, direction)
    if math.isinf(value) and value not in (bound, direction):
        value = math.nextafter(value, direction) / 2
    return value if math.isfinite(value) else str(value)
