import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse
from sklearn.datasets import load_iris, load_svmlight_file
from sklearn.exceptions import ConvergenceWarning

import convexkit as ck
from convexkit.backends.svm.linear import screening
from convexkit.errors import InputError, NotSeparableError
from convexkit.svm import SVC, check_linear, chunks

A9A = 11433.38724


def linear(**options):
    return SVC(kernel="linear", tol=1e-8, **options)


def cut(values, sizes):
    return da.from_array(values, chunks=(sizes, *values.shape[1:]))


def noisy(n=3000, d=4, noise=1.0):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d))
    return X, np.where(X.sum(axis=1) + noise * random.normal(size=n) > 0.5, 1, -1)


def assert_same(found, wanted):
    assert found.duality_gap_ <= 1e-8
    np.testing.assert_allclose(found.objective_, wanted.objective_, rtol=1e-8)
    np.testing.assert_allclose(found.coef_, wanted.coef_, rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(found.intercept_, wanted.intercept_, rtol=1e-5, atol=1e-7)
    assert found.classes_.tolist() == wanted.classes_.tolist()


class TestOnWorkers:
    @pytest.fixture(scope="class")
    @classmethod
    def client(cls):
        # Any free port, since two of these clusters may run at once.
        scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        options = {"host": "127.0.0.1", "scheduler_kwargs": scheduler, "silence_logs": 50}
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client

    @pytest.fixture(autouse=True)
    def current(self, client):
        with client.as_current(), dask.config.set(scheduler="distributed"):  # a name, for a restart to pickle
            yield

    @pytest.mark.slow
    @pytest.mark.parametrize("sizes", [(32561,), (1, 0, 7000, 840, 0, 20000, 4720)])
    def test_a9a_has_its_published_optimum_however_it_is_cut(self, data, sizes):
        X, y = load_svmlight_file(data / "svm" / "a9a.gz")
        order = np.argsort(-y, kind="stable")  # each block then holds one class
        svc = linear().fit(cut(X[order].toarray().astype(np.int8), sizes), cut(y[order], 9000))
        assert svc.objective_ == pytest.approx(A9A, rel=1e-9)
        assert svc.solution_.report.kkt.holds
        assert svc.solution_.report.optimal

    @pytest.mark.slow
    def test_a_worker_killed_between_two_steps_costs_only_time(self, client, monkeypatch):
        monkeypatch.setattr(screening, "SMALL", 0)  # every step's state then lies on both workers
        X, y = noisy()
        before = set(client.run(os.getpid).values())

        def kill(iteration, primal, dual):
            if iteration == 6:
                os.kill(min(before), signal.SIGKILL)

        svc = linear().fit(cut(X, 750), y, progress=kill)
        assert svc.n_iter_[0] > 8
        assert_same(svc, linear().fit(X, y))
        client.wait_for_workers(2, timeout=60)  # A cluster may never close while it restarts one.
        assert min(before) not in client.run(os.getpid).values()

    @pytest.mark.slow
    def test_nothing_as_long_as_the_rows_comes_to_the_client(self, client, monkeypatch):
        sizes, gather = [], client.gather

        def measured(*args, **options):
            result = gather(*args, **options)
            sizes.append(len(pickle.dumps(result)))
            return result

        monkeypatch.setattr(client, "gather", measured)
        X = da.random.default_rng(0).normal(size=(200_000, 3), chunks=(50_000, 3))
        y = X[:, 0] + da.random.default_rng(1).normal(size=200_000, chunks=50_000) > 0
        assert linear().fit(X, y).solution_.status == "optimal"
        assert sizes
        assert max(sizes) < 5000


@pytest.mark.slow
def test_the_steps_on_blocks_give_the_optimum_in_memory(monkeypatch):
    X, y = noisy()
    wanted = linear().fit(X, y)
    monkeypatch.setattr(screening, "SMALL", 0)
    monkeypatch.setattr(chunks, "SHARE", 0)  # as for data that has to be read again for each pass
    found = linear().fit(cut(X, (0, 1, 1999, 1000)), y)
    assert_same(found, wanted)
    assert found.n_support_.tolist() == wanted.n_support_.tolist()
    alpha = found.solution_.dual["alpha"].compute()
    np.testing.assert_allclose((alpha * y) @ X, found.coef_[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"class_weight": "balanced"}, {"class_weight": {0: 0, 2: 3}}, {"fit_intercept": False}]
)
def test_many_classes_and_weights(options):
    X, y = load_iris(return_X_y=True)
    X, y, weights = X[10:], y[10:], np.arange(140) % 4
    found, wanted = (
        linear(**options).fit(cut(X, 45), y, cut(weights, 60)),
        linear(**options).fit(X, y, weights),
    )
    assert_same(found, wanted)
    np.testing.assert_array_equal(found.predict(cut(X, 45)).compute(), wanted.predict(X))
    assert [solution.dual["alpha"].shape for solution in found.solution_] == [(140,)] * 3


@pytest.mark.slow
def test_data_frames_keep_their_names_and_text_labels(tmp_path):
    X, y = noisy(300)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=np.where(y > 0, "yes", "no"))
    dd.from_pandas(frame, 6).to_parquet(tmp_path)
    parts = dd.read_parquet(tmp_path)
    svc = linear().fit(parts[list("abcd")], parts["label"])
    wanted = linear().fit(frame[list("abcd")], frame["label"])
    assert_same(svc, wanted)
    assert svc.feature_names_in_.tolist() == list("abcd")
    assert svc.score(parts[list("abcd")], parts["label"]) == wanted.score(frame[list("abcd")], frame["label"])
    assert_same(linear().fit(parts[list("abcd")], parts["label"].repartition(npartitions=2)), wanted)


@pytest.mark.slow
def test_sparse_blocks():
    X, y = noisy(2000, 30)
    X[abs(X) < 1.5] = 0
    assert_same(linear().fit(cut(X, 700).map_blocks(sparse.csr_array), y), linear().fit(X, y))


@pytest.mark.slow
def test_hard_margin():
    X, y = noisy(noise=0)
    assert_same(linear(C=np.inf).fit(cut(X, 700), y), linear(C=np.inf).fit(X, y))
    with pytest.raises(NotSeparableError, match="-1 and 1"):
        linear(C=np.inf).fit(cut(X, 700), noisy()[1])


@pytest.mark.slow
def test_a_warm_start_takes_fewer_steps():
    X, y = noisy()
    svc = linear(warm_start=True).fit(cut(X, 700), y).set_params(C=2).fit(cut(X, 700), y)
    cold = linear(C=2).fit(cut(X, 700), y)
    assert_same(svc, cold)
    assert svc.n_iter_ < cold.n_iter_


def test_a_fit_that_is_stopped_warns_and_is_not_called_optimal():
    X, y = noisy()
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        svc = linear(max_iter=2).fit(cut(X, 700), y)
    assert svc.solution_.status == "inaccurate"


def test_a_pickle_holds_the_model_and_not_the_rows():
    X, y = noisy()
    stored = pickle.dumps(svc := linear().fit(cut(X, 700), y))
    assert len(stored) < 5000
    np.testing.assert_array_equal(pickle.loads(stored).predict(X), svc.predict(X))


def test_a_kernel_model_predicts_on_blocks():
    X, y = load_iris(return_X_y=True)
    svc, blocks = SVC(probability=True, random_state=0).fit(X, y), cut(X, (70, 0, 80))
    for method in (svc.predict, svc.decision_function, svc.predict_proba):
        assert isinstance(method(blocks), da.Array)
        np.testing.assert_allclose(method(blocks).compute(), method(X))


def spoilt(value):
    X = noisy(30)[0]
    X[25, 2] = value
    return cut(X, 10)


def other_columns():
    parts = [dask.delayed(pd.DataFrame)(np.ones((15, 2)), columns=list(names)) for names in ("ab", "ac")]
    return dd.from_delayed(parts, meta={"a": float, "b": float}, verify_meta=False)


@pytest.mark.parametrize(
    ("svc", "X", "y", "message"),
    [
        (SVC(), spoilt(0), None, "only kernel='linear'"),
        (linear(probability=True), spoilt(0), None, "probability"),
        (linear(), da.zeros((30, 100_000)), None, "limit on Dask data is 5,000"),
        (linear(), spoilt(np.nan), None, "Block 2 of X holds NaN in its row 5, column 2"),
        (linear(), spoilt(np.inf), None, "Block 2 of X holds inf"),
        (linear(), other_columns(), None, r"Block 1 of X differs .* \['b', 'c'\]"),
        (linear(), spoilt(0), np.ones(30), "one class"),
        (linear(), spoilt(0), np.arange(29) % 2, "30 rows but y has 29"),
        (linear(), spoilt(0), np.linspace(0, 1, 30), "continuous"),
        (linear(), spoilt(0), np.append(np.arange(29) % 2, np.nan), "Block 2 of y has no label"),
    ],
)
def test_bad_input_is_refused(svc, X, y, message):
    with pytest.raises(InputError, match=message):
        svc.fit(X, np.arange(30) % 2 if y is None else y)


CHANGES = {
    "none": lambda w, b, alpha, y: (w, b, alpha),
    "rounded": lambda w, b, alpha, y: (w * (1 + 1e-10), b * (1 + 1e-10), alpha),
    "short": lambda w, b, alpha, y: (w * 0.9, b * 0.9, alpha),
    "long": lambda w, b, alpha, y: (w * 1.1, b * 1.1, alpha),
    "halved": lambda w, b, alpha, y: (w, b, alpha / 2),
    "doubled": lambda w, b, alpha, y: (w, b, alpha * 2),
    "unbalanced": lambda w, b, alpha, y: (w, b, alpha * np.where(y > 0, 0.9, 1)),
    "signed": lambda w, b, alpha, y: (w, b, alpha * y),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("C", [1.0, np.inf])
def test_the_report_agrees_with_check(C, change):
    X, y = noisy(60, 3, noise=float(np.inf > C))
    svc = linear(C=C).fit(X, y)
    alpha = np.bincount(svc.support_, abs(svc.dual_coef_[0]), len(y))
    w, b, alpha = CHANGES[change](svc.coef_[0], svc.intercept_[0], alpha, y)
    primal, dual = {"w": w, "b": b}, {"alpha": alpha}
    if np.inf > C:
        primal["xi"], dual["mu"] = np.maximum(0, 1 - y * (X @ w + b)), C - alpha
    wanted = ck.check(svc.problem_, primal, dual)
    found = check_linear(cut(X, (7, 0, 53)), y, w, b, cut(alpha, 25), C=C)
    assert bool(found) == bool(wanted) == (change in ("none", "rounded"))
    assert found.primal_value == pytest.approx(wanted.primal_value)
    assert found.weak_duality == wanted.weak_duality
    for name, condition in wanted.kkt.conditions.items():
        assert found.kkt.conditions[name].holds == condition.holds, name
    if wanted.kkt.dual_feasibility:
        assert found.dual_value == pytest.approx(wanted.dual_value)


def test_the_report_names_a_row_by_its_place_in_the_whole():
    X, y = noisy(60, 3)
    alpha = np.zeros(60)
    alpha[41] = -1
    report = check_linear(cut(X, 25), y, np.zeros(3), 0.0, alpha)
    assert report.kkt.dual_feasibility.where == ("alpha", 41)
