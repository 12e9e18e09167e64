import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from threadpoolctl import threadpool_info, threadpool_limits

from convexkit.errors import InputError
from convexkit.kernels import Kernel, KernelMatrix, threads

NAMED = ["linear", "poly", "rbf", "sigmoid"]


def reference(name, Z, X):
    return pairwise_kernels(Z, X, name, filter_params=True, gamma=0.3, degree=3, coef0=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMED)
@given(
    shape=st.tuples(st.integers(1, 140), st.integers(1, 140), st.integers(1, 40)),
    density=st.sampled_from([0, 0.05, 0.3, 1]),
    forms=st.tuples(*[st.sampled_from([np.asarray, np.asfortranarray, sp.csr_array, sp.coo_matrix])] * 2),
)
def test_values_and_products_are_scikit_learns(name, shape, density, forms):
    (m, n, d), rng = shape, np.random.default_rng(0)
    Z, X = (rng.normal(size=(k, d)) * (rng.random((k, d)) < density) for k in (m, n))
    kernel, K, V = Kernel(name, 0.3, 3, 0.5), reference(name, Z, X), rng.normal(size=(n, 3))
    Z, X, size = forms[0](Z), forms[1](X), 1e-12 * max(1, abs(K).max())
    np.testing.assert_allclose(kernel.matrix(Z, X), K, rtol=0, atol=size)
    np.testing.assert_allclose(kernel.product(Z, X, V), K @ V, rtol=0, atol=size * n)
    np.testing.assert_allclose(kernel.product(Z, X, V[:, 0]), K @ V[:, 0], rtol=0, atol=size * n)


@pytest.mark.slow
def test_the_exponential_is_accurate_over_its_whole_range():
    x = np.linspace(0, 30, 4001)[:, None]
    gram, rows = Kernel("rbf", 1.0).gram(x[:1], x), np.arange(1, 4002)
    exact = np.exp(-(x**2))
    assert (abs(gram.block(rows, rows[:1] * 0) - exact) <= 4e-16 * (1 + x**2) * exact + 1e-270).all()
    assert abs(gram.block(rows, rows[:1] * 0, rough=True) - exact).max() < 3e-7


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_an_offset_costs_rbf_no_accuracy(form):
    X = sp.random_array((60, 40), density=0.05, rng=0).toarray()
    X[:, 0] += 1e9
    K = KernelMatrix(Kernel("rbf", 1.0), form(X))
    np.testing.assert_allclose(K.toarray(), np.exp(-cdist(X, X, "sqeuclidean")), rtol=1e-13)
    assert (K.diagonal() == 1).all()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_nor_do_clusters_that_are_far_apart(form):
    X = sp.random_array((60, 40), density=0.05, rng=0).toarray()
    X[::2, 0] += 1e9
    K = Kernel("rbf", 1.0).matrix(form(X), form(X))
    np.testing.assert_allclose(K, np.exp(-cdist(X, X, "sqeuclidean")), rtol=1e-13)


def test_empty_columns_cost_nothing():
    X = sp.csr_array(([1.0, 2.0, 1.0], [5, 2**40, 5], [0, 2, 3]), shape=(2, 2**41))
    np.testing.assert_allclose(KernelMatrix(Kernel("rbf", 1.0), X) @ [0, 1], [np.exp(-4), 1])


@pytest.mark.parametrize("name", [*NAMED, "precomputed", "callable"])
def test_the_operator_acts_as_its_matrix(name):
    rng = np.random.default_rng(1)
    X, v = rng.normal(size=(700, 4)), rng.normal(size=700) * (rng.random(700) < 0.6)
    dense = reference(name if name in NAMED else "linear", X, X)
    kernel = Kernel(pairwise_kernels if name == "callable" else name, 0.3, 3, 0.5)
    K = pickle.loads(pickle.dumps(KernelMatrix(kernel, dense if name == "precomputed" else X)))
    for found, expected in [
        (K @ v, dense @ v),
        (K.T @ -v, dense @ -v),
        (K @ (0 * v), 0 * v),
        (K @ X, dense @ X),
        (abs(K) @ abs(v), abs(dense) @ abs(v)),
        (K.diagonal(), dense.diagonal()),
        (K.toarray(), dense),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-9)
    assert K.psd == (name != "sigmoid")


def test_recent_products_are_remembered_and_safe_from_the_caller():
    calls = []
    K, v = KernelMatrix(Kernel(lambda Z, X: calls.append(1) or Z @ X.T), np.eye(3)), np.ones(3)
    (K @ v)[:] = 7
    assert (K @ -v == -1).all() and len(calls) == 1
    v[0] = 2
    assert (K @ v == v).all()


def test_a_product_does_not_store_the_matrix():
    K = KernelMatrix(Kernel("poly"), np.random.default_rng(0).normal(size=(4000, 3)))
    K @ np.eye(4000, 1)
    tracemalloc.start()
    K @ np.ones(4000), abs(K) @ np.ones(4000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 2


def test_gamma_is_resolved_as_in_scikit_learn():
    X = np.array([[0.0, 0], [4, 4]])
    assert Kernel("rbf").resolved(X).gamma == Kernel("rbf").resolved(sp.csr_array(X)).gamma == 1 / 8
    assert Kernel("rbf", "auto").resolved(X).gamma == 1 / 2
    assert Kernel("rbf").resolved(0 * X).gamma == 1


def test_indefinite_kernels_are_known():
    assert not Kernel("poly", coef0=-1).psd
    assert not KernelMatrix(Kernel("precomputed"), np.array([[1.0, 2], [2, 1]])).psd


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_copies_are_found(form):
    X = np.eye(12)[[3, 5, 3, 7, 5, 3]]
    assert Kernel("poly").gram(form(X)).originals(np.arange(6)).tolist() == [0, 1, 0, 3, 1, 0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Kernel("gauss"), "kernel is 'gauss'"),
        (lambda: Kernel("rbf", -1), "gamma is -1"),
        (lambda: Kernel("rbf", np.nan), "gamma is nan"),
        (lambda: Kernel("poly", degree=1.5), "degree is 1.5"),
        (lambda: Kernel("poly", coef0=np.inf), "coef0 is inf"),
        (lambda: Kernel("poly", 1e200).matrix(np.eye(2), np.eye(2)), "overflows"),
        (lambda: Kernel("rbf", 1e12).gram(sp.eye_array(10_000)), "Rounding swamps"),
        (lambda: Kernel("rbf").matrix(np.eye(3), np.eye(2)), "need 2 features"),
        (lambda: Kernel("rbf").product(np.eye(2), np.eye(2), np.ones(3)), "cannot multiply"),
        (lambda: Kernel(lambda Z, X: Z[0]).matrix(np.eye(2), np.eye(2)), "returned shape"),
        (lambda: Kernel(lambda Z, X: Z * np.nan).matrix(np.eye(2), np.eye(2)), "returned NaN"),
        (lambda: KernelMatrix(Kernel("precomputed"), np.ones((2, 3))), "square"),
        (lambda: KernelMatrix(Kernel("precomputed"), np.tri(3)), "not symmetric"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_threads_obey_threadpoolctl_and_leave_it_as_it_was():
    threads.allowed()
    before = threadpool_info()
    with threadpool_limits(1):
        assert threads.allowed() == 1
    threads.spread(lambda _: Kernel("rbf").product(*[np.eye(9)] * 3), range(50), 4)
    assert threadpool_info() == before


@pytest.mark.slow
def test_a_worker_leaves_the_blas_limit_to_the_user():
    code = """if True:
        from concurrent.futures import ThreadPoolExecutor
        from threadpoolctl import threadpool_limits
        from convexkit.kernels import threads
        def work():
            with threads.one_blas_thread():
                pass
        pool = ThreadPoolExecutor(1)
        pool.submit(work).result()
        threads.allowed()
        with threadpool_limits(1):
            assert threads.allowed() == 1
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.spread(lambda i: 1 / (i - 5), range(10), 3)


@pytest.mark.slow
def test_importing_loads_no_compiler():
    code = "import sys, convexkit.kernels; assert not {'numba', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
