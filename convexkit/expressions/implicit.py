"""Other spellings of `K @ c` and `quad_form(c, K)`, put in those forms, which never write a kernel out."""

from convexkit.expressions.arithmetic import MatMul, Multiply, times
from convexkit.expressions.base import Expression
from convexkit.expressions.leaves import Number
from convexkit.expressions.linear import Index, Transpose
from convexkit.expressions.matrices import Gram


def respelt(product: Expression) -> Expression:
    """(sK)c is s(Kc), K[rows]c is (Kc)[rows], and c @ K @ c is the quadratic form. Others stay as is."""
    if type(product) is not MatMul or product.axes is not None:
        return product
    a, b = product.args
    if a.ndim + b.ndim == 3:
        matrix, c = (a, b) if a.ndim == 2 else (b, a)
        s, K = scaled(matrix)
        if isinstance(K, Gram) and K is not matrix:
            return times(s, MatMul(K, c))
        if matrix is a and isinstance(K, Index) and isinstance(K.args[0], Gram):
            rows, *columns = K.options["index"]
            if all(isinstance(part, slice) and part == slice(None) for part in columns) and rows is not None:
                return times(s, MatMul(K.args[0], c)[rows])
    elif a.ndim == b.ndim == 1 and a.degree and b.degree:
        for (s, inner), (t, c) in (scaled(a), scaled(b)), (scaled(b), scaled(a)):
            for K, z in (inner.args, inner.args[::-1]) if type(inner) is MatMul else ():
                if isinstance(K, Gram) and scaled(z)[1].key == c.key:
                    from convexkit.atoms.quad_form import QuadForm

                    return times(times(times(s, t), scaled(z)[0]), QuadForm(c, K))
    return product


def scaled(z: Expression) -> tuple[Expression, Expression]:
    """s and z′ with z = s·z′, for a scalar s of data."""
    if isinstance(z, Transpose) and isinstance(z.args[0], Gram):
        return Number(1), z.args[0]
    for s, rest in (z.args, z.args[::-1]) if type(z) is Multiply and len(z.args) == 2 else ():
        if s.is_constant and not s.shape:
            t, rest = scaled(rest)
            return times(s, t), rest
    return Number(1), z
