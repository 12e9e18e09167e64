"""One function a file: value, domain, derivatives, conjugate, CVXPY form and printing."""

from convexkit.atoms.abs import Abs
from convexkit.atoms.concave_norm import ConcaveNorm
from convexkit.atoms.cum_max import CumMax
from convexkit.atoms.eigenvalues import LambdaLargest, LambdaSmallest
from convexkit.atoms.entr import Entr
from convexkit.atoms.exp import Exp, ExpPerspective
from convexkit.atoms.formula import Formula
from convexkit.atoms.geometric_mean import GeometricMean
from convexkit.atoms.huber import Huber
from convexkit.atoms.largest import SumLargest, SumSmallest
from convexkit.atoms.log import Log
from convexkit.atoms.log_det import LogDet, LogDetPerspective
from convexkit.atoms.log_sum_exp import LogSumExp
from convexkit.atoms.logistic import Logistic
from convexkit.atoms.matrix_frac import MatrixFrac
from convexkit.atoms.max import Max, Min
from convexkit.atoms.maximum import Maximum, Minimum
from convexkit.atoms.norm import Norm
from convexkit.atoms.perspective import Perspective
from convexkit.atoms.pos import Pos
from convexkit.atoms.power import Power
from convexkit.atoms.power_ratio import AbsPower, GeoMean, PowerRatio
from convexkit.atoms.quad_form import InMetric, QuadForm, QuadNorm
from convexkit.atoms.quad_over_lin import QuadOverLin
from convexkit.atoms.rel_entr import RelEntr
from convexkit.atoms.singular_norm import SingularNorm
from convexkit.atoms.sum_squares import SumSquares
from convexkit.atoms.x_exp import XExp, XExpConjugate

__all__ = [
    "Abs",
    "AbsPower",
    "ConcaveNorm",
    "CumMax",
    "Entr",
    "Exp",
    "ExpPerspective",
    "Formula",
    "GeoMean",
    "GeometricMean",
    "Huber",
    "InMetric",
    "LambdaLargest",
    "LambdaSmallest",
    "Log",
    "LogDet",
    "LogDetPerspective",
    "LogSumExp",
    "Logistic",
    "MatrixFrac",
    "Max",
    "Maximum",
    "Min",
    "Minimum",
    "Norm",
    "Perspective",
    "Pos",
    "Power",
    "PowerRatio",
    "QuadForm",
    "QuadNorm",
    "QuadOverLin",
    "RelEntr",
    "SingularNorm",
    "SumLargest",
    "SumSmallest",
    "SumSquares",
    "XExp",
    "XExpConjugate",
]
