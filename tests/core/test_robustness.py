"""Interrupts, threads, forks, limits and imports, each in a process of its own where needed."""

import os
import signal
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import dfconf as dc

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, fork and terminals")
SETUP = """
import numpy as np, dfconf as dc
X = np.random.default_rng(0).normal(size=(40_000, 4))
model = dc.SPS(X[:, 0], X[:, 1:])
"""


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


LONG_WORK = {
    "Perturbed sums": "dc.SPS(X[:, 0], X[:, 1:], noise='exchangeable').fit(m=10**6)",
    "Ranking": "dc.ARX(X[:, 0], na=4).fit().rank(X / 100)",
    "Searching": "dc.ARX(X[:20_000, 0], na=9).fit().conf_int()",
    "Solving": "dc.KernelLasso(X[:2000, 0], X[:2000], kernel=dc.kernels.Laplacian(), lam=.1).fit()",
    "Training ENNreg": "dc.ENNreg(X[:, 0], np.sin(X * X[:, :1]), prototypes=500).fit()",
}


@posix
@pytest.mark.parametrize("label", LONG_WORK)
def test_long_work_shows_a_bar_and_stops_at_ctrl_c(label):
    import fcntl
    import pty
    import termios

    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    code = SETUP + "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += LONG_WORK[label]
    with subprocess.Popen([sys.executable, "-c", code], stderr=terminal) as child:
        os.close(terminal)
        try:
            shown, deadline = b"", time.monotonic() + 100
            while label.encode() not in shown and time.monotonic() < deadline:
                shown += os.read(screen, 1000)
            child.send_signal(signal.SIGINT)
            # Left alone, the work would take minutes or hours.
            assert child.wait(60) == -signal.SIGINT
        finally:
            child.kill()
            os.close(screen)
    assert label.encode() in shown


INTERRUPTED_SOLVER = """
import atexit, os, signal, threading, clarabel
signal.signal(signal.SIGINT, signal.default_int_handler)
atexit.register(lambda: print(threading.active_count()))
Solver, answered = clarabel.DefaultSolver, threading.Event()

class Interrupted:
    def __init__(self, *problem):
        self.solver = Solver(*problem)
    def __getattr__(self, name):
        return getattr(self.solver, name)
    def solve(self):
        os.kill(os.getpid(), signal.SIGINT)
        answered.wait()
        solution = self.solver.solve()
        print(solution.status, solution.iterations)
        return solution

clarabel.DefaultSolver = Interrupted
try:
    dc.{}.fit()
except KeyboardInterrupt:
    print("interrupted")
    answered.set()
"""


@posix
@pytest.mark.parametrize(
    "model", ["KernelLasso(X[:600, 0], X[:600], lam=.1)", "SVR(X[:600, 0], X[:600], c=10)"]
)
def test_ctrl_c_stops_the_solver_and_leaves_no_thread_at_exit(model):
    # A thread that comes back from the solver while Python shuts down aborts the process.
    answered, status, iterations, threads = run(SETUP + INTERRUPTED_SOLVER.format(model))
    assert (answered, status) == ("interrupted", "CallbackTerminated")
    assert (iterations, threads) == ("0", "1")


def test_results_can_be_shared_between_threads():
    X = np.random.default_rng(0).normal(size=(300, 5))
    model = dc.SPS(X[:, 0], X[:, 1:])
    shared, alone = model.fit(rng=0), model.fit(rng=0)
    before = threadpool_info()

    def answers(res):
        return str(res.summary()), res.rank(X[:, 1:] / 20).tolist(), res.test("x1, x2").pvalue

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(answers, [shared] * 12)) == [answers(alone)] * 12
    assert threadpool_info()[: len(before)] == before


@posix
def test_results_work_after_a_fork():
    code = SETUP + (
        "import multiprocessing\n"
        "res = model.fit(rng=0, workers=2)\n"
        "def again(_): return str(res.summary()), str(model.fit(rng=0, workers=2).summary())\n"
        "with multiprocessing.get_context('fork').Pool(2) as p: texts = p.map(again, [0, 1])\n"
        "print(len({str(res.summary()), *texts[0], *texts[1]}))"
    )
    assert run(code) == ["1"]


TOO_LARGE = [
    "model.fit(m=10**8)",
    "dc.SPS(X[:999, 0], np.eye(999)[:, :900]).fit()",
    "dc.sps('y ~ C(g)', {'y': X[:, 0], 'g': range(40_000)})",
    "dc.sps('y ~ C(g)', {'y': np.arange(10.0**6), 'g': np.arange(10**6) % 900})",
    "dc.coverage_study('~ x', {'x': X[:, 0]}, params=[0, 1], replications=10**9)",
    "dc.kernels.Linear()(X)",
    "dc.KernelLasso(X[:, 0], X[:, 1])",
    "dc.KernelRidge(X[:, 0], X[:, 1], max_rank=9000)",
    "dc.KernelRidge(X[:400, 0], X[:400, 1:]).fit().band(X[:1, 1:], norm_bound=1)",
    "dc.sps('y ~ kernel_basis(x, centers=9000)', {'y': X[:, 0], 'x': X[:, 1]})",
    "dc.Classification(X[:, 0] > 0, X[:, 1]).fit(m=10**5)",
    "dc.Conformal(X[:, 0], X[:, 1], kernel=dc.kernels.Gaussian(), lam=1)",
    "dc.ENNreg(X[:, 0], np.tile(X, 40))",
    "dc.RandomFuzzySet(print).belief(0, 1, draws=10**8)",
    "dc.ARX(X[:, 0], na=4000)",
    "dc.ARX(X[:, 0]).fit(m=10**6)",
    "dc.GARCH(X[:, 0]).fit(m=10**5)",
]


@pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="needs Linux's address-space limit, which the sanitiser's shadow memory exceeds",
)
def test_size_limits_refuse_under_a_memory_cap():
    code = SETUP + "import resource\nresource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))\n"
    for request in TOO_LARGE:
        code += f"try: {request}\n"
        code += "except dc.InputError as e: print('limit' in str(e) or 'between' in str(e))\n"
    assert run(code) == ["True"] * len(TOO_LARGE)


def test_a_summary_imports_nothing_heavy():
    code = SETUP + (
        "import sys; str(model.fit().summary())\n"
        "heavy = ['cvxpy', 'statsmodels', 'scipy.stats', 'matplotlib', 'dask', 'joblib']\n"
        "print(*[name for name in heavy if name in sys.modules])"
    )
    assert run(code) == []
