"""Exercises of the kinds set in courses on optimisation, economics and machine learning, with their answers.

Each answer was worked from the first-order conditions on paper, without convexkit. It lists every optimum as
formulas for the variables and for any multipliers that were worked out, with `when` for its condition. An
empty list says that there is no optimum.
"""

from typing import NamedTuple


class Exercise(NamedTuple):
    text: str
    optima: list[dict[str, str]]


def _(text: str, *optima: str) -> Exercise:
    return Exercise(text, [dict(part.split(": ") for part in optimum.split("; ")) for optimum in optima])


OPTIMISATION = {
    "projection on a polygon": _(
        "min (x-3)^2 + (y-3)^2 s.t. x + 2y <= 4, 2x + y <= 4",
        "x: 4/3; y: 4/3; lambda_1: 10/9; lambda_2: 10/9",
    ),
    "a linear program": _(
        "max 3x + 5y s.t. x <= 4, 2y <= 12, 3x + 2y <= 18, x, y >= 0",
        "x: 2; y: 6; lambda_2: 3/2; lambda_3: 1",
    ),
    "a tied edge": _("max x + y s.t. x + y <= 2, x, y >= 0", "x: 1; y: 1", "x: 0; y: 2", "x: 2; y: 0"),
    "a line on a circle": _("min x + y s.t. x^2 + y^2 = 2", "x: -1; y: -1; nu_1: 1/2"),
    "six points on an ellipse": _("max x^2 y s.t. 2x^2 + y^2 = 3", "x: -1; y: 1; nu_1: 1/2", "x: 1; y: 1"),
    "the cusp": _("max x s.t. y <= (1-x)^3, x, y >= 0", "x: 1; y: 0"),
    "two discs that touch": _("min y s.t. (x-1)^2 + y^2 <= 1, (x+1)^2 + y^2 <= 1", "x: 0; y: 0"),
    "a curve with a spike": _("min x^2 + y^2 s.t. (x-1)^3 = y^2", "x: 1; y: 0"),
    "a bound that may bind": _(
        "min (x-c)^2 s.t. x >= 0 given c",
        "x: c; lambda_1: 0; when: c >= 0",
        "x: 0; lambda_1: -2*c; when: c <= 0",
    ),
    "a root at its edge": _("max sqrt(x) + y s.t. x + 4y <= 2, x, y >= 0", "x: 2; y: 0; lambda_1: sqrt(2)/4"),
    "an optimum with no derivative": _(
        "min sqrt(x) + 2y s.t. x + y >= 1, 0 <= y <= 1/4, x <= 2", "x: 1; y: 0"
    ),
    "a concave minimum": _("min -x^2 - 2y^2 s.t. x^2 + y^2 <= 1", "x: 0; y: -1; lambda_1: 2", "x: 0; y: 1"),
    "nearest on a hyperbola": _("min x^2 + y^2 s.t. xy = 1", "x: -1; y: -1; nu_1: -2", "x: 1; y: 1"),
    "a plane and a cylinder": _(
        "max x + 2y + 3z s.t. x - y + z = 1, x^2 + y^2 = 1",
        "x: -2/sqrt(29); y: 5/sqrt(29); z: 1 + 7/sqrt(29); nu_1: 3; nu_2: sqrt(29)/2",
    ),
    "an open box": _("max xyz s.t. xy + 2xz + 2yz = 12, x, y, z > 0", "x: 2; y: 2; z: 1; nu_1: 1/2"),
    "the can": _(
        "min 2π r^2 + 2π r h s.t. π r^2 h = V, r, h > 0 given V > 0",
        "r: (V/(2*pi))**(1/3); h: 2*(V/(2*pi))**(1/3)",
    ),
    "a square over a line": _("min x^2/y + y s.t. x >= 2, y > 0", "x: 2; y: 2; lambda_1: 2"),
    "a double well": _("min x^4 + y^4 - 4xy", "x: -1; y: -1", "x: 1; y: 1"),
    "a maximum and nothing else": _("min x^2 - y^2 s.t. 2x + y = 3"),
    "convex along its constraint": _("min x^2 - y^2 s.t. x + 2y = 3", "x: -1; y: 2; nu_1: 2"),
    "exponentials": _("min e^x + e^(2y) s.t. x + 2y >= 2", "x: 1; y: 1/2; lambda_1: E"),
    "the distance to a plane": _(
        "min x^2 + y^2 s.t. ax + by = c given a > 0, b > 0, c",
        "x: a*c/(a**2 + b**2); y: b*c/(a**2 + b**2); nu_1: -2*c/(a**2 + b**2)",
    ),
}

ECONOMICS = {
    "Cobb-Douglas": _(
        "max x^a y^(1-a) s.t. px + qy <= m, x > 0, y > 0 given 0 < a < 1, p, q, m > 0",
        "x: a*m/p; y: (1 - a)*m/q; lambda_1: (a/p)**a * ((1 - a)/q)**(1 - a)",
    ),
    "Cobb-Douglas in logarithms": _(
        "max a ln x + (1-a) ln y s.t. px + qy <= m given 0 < a < 1, p, q, m > 0",
        "x: a*m/p; y: (1 - a)*m/q; lambda_1: 1/m",
    ),
    "Cobb-Douglas with numbers": _(
        "max x^a y^(1-a) s.t. px + qy <= m, x, y > 0 given a = 0.3, p = 2, q = 5, m = 100", "x: 15; y: 14"
    ),
    "any returns to scale": _(
        "max x^a y^b s.t. px + qy = m, x, y > 0 given a, b, p, q, m > 0",
        "x: a*m/((a + b)*p); y: b*m/((a + b)*q)",
    ),
    "least cost": _(
        "min wL + rK s.t. sqrt(KL) >= q, K, L > 0 given w, r, q > 0",
        "L: q*sqrt(r/w); K: q*sqrt(w/r); lambda_1: 2*sqrt(w*r)",
    ),
    "least cost with any shares": _(
        "min wL + rK s.t. K^a L^(1-a) >= q, K, L > 0 given 0 < a < 1, w, r, q > 0",
        "K: q*(a*w/((1 - a)*r))**(1 - a); L: q*((1 - a)*r/(a*w))**a",
    ),
    "constant elasticity": _(
        "max (x^s + y^s)^(1/s) s.t. px + qy <= m, x, y > 0 given 0 < s < 1, p, q, m > 0",
        "x: m*p**(1/(s - 1))/(p**(s/(s - 1)) + q**(s/(s - 1))); "
        "y: m*q**(1/(s - 1))/(p**(s/(s - 1)) + q**(s/(s - 1)))",
    ),
    "quasilinear utility": _(
        "max ln x + y s.t. px + y <= m, y >= 0 given p, m > 0",
        "x: 1/p; y: m - 1; lambda_1: 1; when: m >= 1",
        "x: m/p; y: 0; lambda_1: 1/m; lambda_2: 1/m - 1; when: m <= 1",
    ),
    "perfect substitutes": _(
        "max x + y s.t. px + qy <= m, x, y >= 0 given p, q, m > 0",
        "x: m/p; y: 0; lambda_1: 1/p; when: p <= q",
        "x: 0; y: m/q; lambda_1: 1/q; when: q <= p",
        "lambda_1: 1/p; when: Eq(p, q)",
    ),
    "subsistence": _(
        "max ln(x - g) + ln y s.t. px + y <= m given g, p, m > 0",
        "x: (m + p*g)/(2*p); y: (m - p*g)/2; when: m > p*g",
    ),
    "saving": _(
        "max ln c1 + β ln c2 s.t. c1 + c2/(1+r) <= w given 0 < β < 1, r, w > 0",
        "c1: w/(1 + β); c2: β*(1 + r)*w/(1 + β); lambda_1: (1 + β)/w",
    ),
    "labour supply": _(
        "max ln c + ln l s.t. c <= w(1 - l) + v, l <= 1 given w, v > 0",
        "l: (w + v)/(2*w); c: (w + v)/2; when: v <= w",
        "l: 1; c: v; lambda_2: 1 - w/v; when: v >= w",
    ),
    "profit": _("max p L^a - wL s.t. L > 0 given 0 < a < 1, p, w > 0", "L: (a*p/w)**(1/(1 - a))"),
    "a monopoly with a capacity": _(
        "max (a - bq) q - cq s.t. 0 <= q <= k given a, b, c, k > 0",
        "q: (a - c)/(2*b); when: (a >= c) & (a - c <= 2*b*k)",
        "q: 0; lambda_1: c - a; when: a <= c",
        "q: k; lambda_2: a - c - 2*b*k; when: a - c >= 2*b*k",
    ),
    "rationing": _(
        "max xy s.t. x + y <= 100, x <= 40, x, y >= 0", "x: 40; y: 60; lambda_1: 40; lambda_2: 20"
    ),
    "the least variance": _(
        "min a x^2 + b y^2 s.t. x + y = 1 given a, b > 0", "x: b/(a + b); y: a/(a + b); nu_1: -2*a*b/(a + b)"
    ),
}

LEARNING = {
    "a hard margin": _(
        "min (w1^2 + w2^2)/2 s.t. w2 + b >= 1, w1 + b >= 1, -(w1 + w2 + b) >= 1",
        "w1: -2; w2: -2; b: 3; lambda_1: 2; lambda_2: 2; lambda_3: 4",
    ),
    "a soft margin": _(
        "min w^2/2 + C s s.t. w + s >= 1, s >= 0 given C > 0",
        "w: 1; s: 0; lambda_1: 1; when: C >= 1",
        "w: C; s: 1 - C; lambda_1: C; when: C <= 1",
    ),
    "soft thresholding": _(
        "min (w - z)^2/2 + k t s.t. w <= t, -w <= t given k > 0, z",
        "w: z - k; when: z >= k",
        "w: z + k; when: z <= -k",
        "w: 0; t: 0; when: (z >= -k) & (z <= k)",
    ),
    "ridge as a constraint": _(
        "min (w1 - 3)^2 + (w2 - 4)^2 s.t. w1^2 + w2^2 <= t^2 given t > 0",
        "w1: 3; w2: 4; when: t >= 5",
        "w1: 3*t/5; w2: 4*t/5; lambda_1: 5/t - 1; when: t <= 5",
    ),
    "the most entropy": _(
        "max -p1 log p1 - p2 log p2 - p3 log p3 s.t. p1 + p2 + p3 = 1",
        "p1: 1/3; p2: 1/3; p3: 1/3; nu_1: log(3) - 1",
    ),
    "the most entropy with a mean": _(
        "max -p1 log p1 - p2 log p2 - p3 log p3 s.t. p1 + p2 + p3 = 1, p2 + 2 p3 = 10/7",
        "p1: 1/7; p2: 2/7; p3: 4/7",
    ),
    "the softmax": _(
        "max a p + b q - p log p - q log q s.t. p + q = 1 given a, b",
        "p: exp(a)/(exp(a) + exp(b)); q: exp(b)/(exp(a) + exp(b))",
    ),
    "a multinomial's likelihood": _(
        "max n1 log p1 + n2 log p2 + n3 log p3 s.t. p1 + p2 + p3 = 1 given n1, n2, n3 > 0",
        "p1: n1/(n1 + n2 + n3); p3: n3/(n1 + n2 + n3); nu_1: n1 + n2 + n3",
    ),
    "a principal component": _(
        "max 2x^2 + 2xy + y^2 s.t. x^2 + y^2 = 1",
        "x: -sqrt((5 + sqrt(5))/10); y: -sqrt((5 - sqrt(5))/10); nu_1: (3 + sqrt(5))/2",
        "x: sqrt((5 + sqrt(5))/10); y: sqrt((5 - sqrt(5))/10)",
    ),
    "projection on the simplex": _(
        "min (x - 1)^2 + (y - 1/2)^2 + (z + 1)^2 s.t. x + y + z = 1, x, y, z >= 0",
        "x: 3/4; y: 1/4; z: 0; nu_1: 1/2; lambda_3: 5/2",
    ),
    "water-filling": _(
        "max log(1 + x) + log(2 + y) + log(5 + z) s.t. x + y + z <= 3, x, y, z >= 0",
        "x: 2; y: 1; z: 0; lambda_1: 1/3; lambda_4: 2/15",
    ),
    "the weight of a weak learner": _("min (1 - r) e^(-w) + r e^w given 0 < r < 1", "w: log((1 - r)/r)/2"),
}

EXERCISES = OPTIMISATION | ECONOMICS | LEARNING
