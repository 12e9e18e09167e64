"""Numbers as a book writes them: ⅔, 5/18, 0.3, 2√5."""

import math
import unicodedata
from fractions import Fraction

VULGAR = {Fraction(unicodedata.numeric(c)).limit_denominator(8): c for c in "½⅓⅔¼¾"}
DIGITS = 6  # of a number that has no short form


def meant(value: Fraction | float) -> Fraction:
    """The short fraction or decimal that a float misses only by rounding; else the number itself."""
    exact = value if isinstance(value, Fraction) else Fraction(repr(float(value)))
    if exact.denominator < 10**6 or not 1e-300 < abs(exact) < 1e300:
        return exact
    for short in (Fraction(f"{float(exact):.12g}"), exact.limit_denominator(999)):
        if abs(short - exact) <= 2e-15 * abs(exact):
            return short
    return exact


def is_ratio(value: Fraction, always: bool = False) -> bool:
    """Whether a textbook would print the number as a fraction: ½ and 2/3, but 0.3 unless `always`."""
    d = value.denominator
    return 1 < d < 1000 and (always or not ends(value) or (d in (2, 4, 8) and abs(value.numerator) < 10))


def ends(value: Fraction) -> bool:
    """Whether it is a decimal of a few places."""
    return 10**9 % value.denominator == 0


def is_short(value: Fraction, digits: int = DIGITS) -> bool:
    """Whether it is printed exactly, and in little space."""
    return (is_ratio(value) and abs(value.numerator) < 10**digits) or _rounded(value, digits) == value


def is_neat(value: Fraction | float) -> bool:
    """Whether it has a short exact form."""
    return math.isinf(value) or is_short(exact := meant(value)) or surd(exact) is not None


def is_decimal(value: Fraction | float) -> bool:
    """Whether it is printed with a decimal point."""
    return (
        math.isfinite(value)
        and (exact := meant(value)).denominator > 1
        and not (is_ratio(exact) or surd(exact))
    )


def surd(value: Fraction) -> tuple[Fraction, int] | None:
    """c and n with |value| = c√n but for rounding, if both are small."""
    if is_short(value, 12) or not 0.01 < abs(value) < 1000:
        return None
    square = (value**2).limit_denominator(100)
    if abs(square - value**2) > 4e-15 * square:
        return None
    n = square.numerator * square.denominator
    k = max(k for k in range(1, min(math.isqrt(n), 1000) + 1) if n % k**2 == 0)
    return (Fraction(k, square.denominator), n // k**2) if 1 < n // k**2 < 1000 else None


def fraction(value: Fraction, latex: bool) -> str:
    return rf"\tfrac{{{value.numerator}}}{{{value.denominator}}}" if latex else VULGAR.get(value, str(value))


def decimal(value: Fraction | float, latex: bool) -> str:
    """With every digit if there are at most 12. It is never rounded to a number that looks exact."""
    if value == math.inf:
        return r"\infty" if latex else "∞"
    text = f"{float(value):.12g}"
    if float(text) != float(value):
        roundings = (f"{float(value):.{k}g}" for k in range(max(DIGITS, len(str(int(value))) + 2), 13))
        text = next((t for t in roundings if len(t.partition("e")[0].replace(".", "").strip("0")) > 3), text)
    digits, _, exponent = text.partition("e")
    if not exponent:
        return digits
    if latex:
        return rf"{digits}\cdot " * (digits != "1") + f"10^{{{int(exponent)}}}"
    return f"{digits}e{int(exponent)}"


def _rounded(value: Fraction, digits: int) -> Fraction:
    return Fraction(f"{float(value):.{digits}g}")
