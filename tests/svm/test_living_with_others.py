"""A fit inside someone else's program: its deadline, Ctrl-C, and a disk that cannot be written."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from convexkit import deadline, svm


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR"])
def test_every_thread_obeys_the_deadline(name):
    X, y = make_classification(900, n_informative=5, n_classes=4, random_state=0)
    with deadline.limit(0), pytest.warns(ConvergenceWarning):
        model = getattr(svm, name)().fit(X, y)
    assert not np.any(model.n_iter_) and model.duality_gap_ > 0.1


@pytest.mark.slow
def test_a_first_script_neither_compiles_nor_needs_a_cache():
    code = """if True:
        import sys, numba.core.caching
        numba.core.caching.CacheImpl._locator_classes = []  # as when no folder can be written
        from sklearn.datasets import load_iris
        from convexkit.kernels import compiling
        from convexkit.svm import SVC
        compiling.PATIENCE = 1e-9  # spent by the first fit, after which a prediction still does not compile
        X, y = load_iris(return_X_y=True)
        assert SVC().fit(X, y).score(X, y) > 0.95 and "convexkit.kernels.sweep" not in sys.modules
        import convexkit.backends.svm.batch, convexkit.backends.svm.linear.compiled, convexkit.svm.online
        assert compiling.compiled(lambda x: x + 1)(1) == 2
    """
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_ends_a_fit_that_would_take_minutes():
    code = """if True:
        import numpy as np, signal
        from convexkit.svm import SVR
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).normal(size=(50_000, 6))
        SVR(C=1e6).fit(X[:, 1:], X[:, 0], progress=lambda steps, *_: steps and print(flush=True))
    """
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
