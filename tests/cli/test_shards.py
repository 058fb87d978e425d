"""Several files, in this process and on workers."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

from margrave import load

PROBLEM = """
import numpy as np
from margrave import Problem

class Sign(Problem):
    def joint_feature(self, x, y):
        if x == 13:
            raise KeyError("unlucky")
        return np.array([x, 1.0]) * y
    def loss(self, y_true, y):
        return float(y != y_true)
    def outputs(self, x):
        return [-1, 1]

def read(path):
    with open(path) as file:
        X = [float(line) for line in file]
    return X, [1 if x > 2 else -1 for x in X]

def show(y):
    return "+" if y > 0 else "-"
"""


def write(**files):
    for name, text in files.items():
        Path(name).write_text(text)


@pytest.fixture
def parts(margrave):
    """flat.svm in shards: one narrow with one label, one empty, and only the last with index 0."""
    lines = Path("flat.svm").read_text().splitlines(keepends=True)
    texts = ["1 1:0.5 2:1\n", "", "".join(lines[:30]), "".join(lines[30:]) + "0 0:1 7:1\n"]
    write(whole="".join(texts), **{f"part-{index}": text for index, text in enumerate(texts)})


@pytest.fixture
def sentences(margrave):
    texts = ["the D\ncat N\n", "\n", "a D\ndog N\nran V\n\ncats N\nsat V"]
    write(whole="\n".join(texts), **{f"part-{index}": text for index, text in enumerate(texts)})
    write(template="U00:%x[0,0]\nU01:%x[-1,0]\nB\n")


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """A cluster whose workers have another working folder than the commands."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("elsewhere"))
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster:
        yield f"--scheduler {cluster.scheduler_address}"


def assert_same_optimum(*models):
    one, other = map(load, models)
    assert one.report_.certified
    assert other.report_.certified
    assert max(one.report_.dual, other.report_.dual) <= min(one.report_.primal, other.report_.primal) * (1 + 1e-9)
    # The objective is strongly convex, so a gap bounds the distance to the optimum.
    reach = sum(np.sqrt(2 * max(svm.report_.primal - svm.report_.dual, 1e-12)) for svm in (one, other))
    assert np.linalg.norm(one.coef_ - other.coef_) <= reach
    assert one._model.source == other._model.source


@pytest.mark.usefixtures("parts")
@pytest.mark.parametrize("clustered", [False, True])
def test_shards_of_other_widths_give_the_model_of_the_whole(margrave, request, clustered):
    where = request.getfixturevalue("scheduler") if clustered else ""
    margrave("train multiclass whole -o one --tol 1e-4")
    margrave(f"train multiclass 'part-*' -o many --tol 1e-4 {where}")
    assert_same_optimum("one", "many")
    for command in ("predict", "evaluate"):
        assert margrave(f"{command} one 'part-*' {where}").stdout == margrave(f"{command} one whole").stdout


@pytest.mark.usefixtures("sentences")
@pytest.mark.parametrize("clustered", [False, True])
def test_vocabularies_are_merged_and_sentences_kept_apart(margrave, request, clustered):
    where = request.getfixturevalue("scheduler") if clustered else ""
    options = "--template template --forbidden D V --tol 1e-4"
    margrave(f"train chain whole -o one {options}")
    margrave(f"train chain part-0 'part-[12]' -o many {options} {where}")
    assert_same_optimum("one", "many")
    assert load("one").problem_.get_params() == load("many").problem_.get_params()
    lines = margrave(f"predict many 'part-*' {where}").stdout
    assert lines.split("\n\n") == re.split("\n\n+", margrave("predict many whole").stdout)


def test_one_file_is_shared_among_the_workers(margrave, scheduler):
    write(short="1 qid:1 1:1\n-1 qid:1 2:1\n")
    for file, options in {"short": "--forbidden -1 1 --rescaling slack", "chain.svm": "--tol 1e-3"}.items():
        margrave(f"train chain {file} -o one {options}")
        margrave(f"train chain {file} -o many {options} {scheduler}")
        assert_same_optimum("one", "many")


def test_a_problem_of_your_own_and_its_errors(margrave, scheduler):
    write(a="0\n1\n", b="3\n4\n5\n", c="6\n13\n", **{"sign.py": PROBLEM})
    margrave(f"train sign.py a b -o model -C 10 {scheduler}")
    assert margrave(f"predict model a b --problem sign.py {scheduler}").stdout.split() == list("--+++")
    for line in ("train sign.py a c -o model", "predict model a c --problem sign.py"):
        error = margrave(f"{line} {scheduler}", status=1).stderr
        assert re.search(r"(?s)sign.py, line 8, in joint_feature: KeyError: 'unlucky'.*on example 1", error)
        assert re.search(r"[ /]c\b", error)


def test_a_problem_file_may_cache_and_may_exit(margrave, scheduler):
    more = """
import functools, sys

@functools.cache
def depth(n):
    return n and 1 + depth(n - 1)

def read(path, read=read):
    return sys.exit(depth(7)) if path.endswith("c") else read(path)
"""
    write(a="0\n1\n", b="3\n4\n5\n", c="", **{"sign.py": PROBLEM + more})
    margrave(f"train sign.py a c -o model {scheduler}", status=7)
    assert "certified    yes" in margrave(f"train sign.py a b -o model {scheduler}").stdout


@pytest.mark.usefixtures("parts")
@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train multiclass 'none-*' -o m", 1, "no file matches none-*"),
        ("train multiclass part-0 'part-*' -o m", 1, "part-0 is named twice"),
        ("train multiclass 'part-*' -o part-2", 1, "part-2 is named twice, and writing it would destroy"),
        ("train multiclass part-1 blank -o m", 1, "the files have no examples"),
        ("train multiclass part-2 bad -o m", 1, "bad, line 2"),
        ("train multiclass part-2 missing -o m", 1, "missing cannot be read"),
        ("train chain two three -o m", 1, "three, line 1: 3 columns"),
        ("train multiclass whole -o m --workers 2 --scheduler x", 2, "not both"),
        ("train multiclass - -o m --workers 2", 2, "workers cannot read standard input"),
        ("train multiclass whole -o m --workers 2 --solver n-slack", 1, "does not run on a cluster"),
        ("train multiclass whole -o m --scheduler nonsense://", 1, "no Dask scheduler can be reached at 'nonsense://'"),
    ],
)
def test_bad_input_is_named(margrave, line, status, message):
    write(blank="\n", bad="1 1:1\n1 1:x\n", two="a B\nc D\n", three="a x B\nc y D\n")
    assert message in margrave(line, status=status).stderr


def test_an_unreachable_scheduler(margrave, monkeypatch):
    monkeypatch.setattr("margrave.cluster.clients.CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        error = margrave(f"train multiclass flat.svm -o m --scheduler {address}", status=1).stderr
    assert f"no Dask scheduler can be reached at {address!r}" in error


def test_without_dask_the_extra_is_named(margrave):
    program = "import sys; sys.modules['distributed'] = None; from margrave.cli import main; main()"
    line = "train multiclass flat.svm -o m --workers 2"
    done = subprocess.run([sys.executable, "-c", program, *line.split()], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "Error: a cluster needs Dask; install margrave with its extra [cluster]\n",
    )


@pytest.mark.skipif(os.name != "posix", reason="needs process groups and SIGKILL")
@pytest.mark.parametrize("name", ["SIGINT", pytest.param("SIGKILL", marks=pytest.mark.slow)])
def test_a_local_cluster_keeps_to_loopback_ends_with_its_driver_and_resumes(margrave, name):
    ending = signal.Signals[name]
    line = "train chain chain.svm -o model -C 3 --checkpoint checkpoint --workers 2 --json"
    driver = subprocess.Popen(
        [sys.executable, "-m", "margrave", *line.split(), "--tol", "0", "--max-passes", "1000000"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with driver:
        progress = next(each for each in driver.stderr if each.startswith("pass   25"))
        family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
        listening = [each.laddr.ip for process in family for each in process.net_connections() if not each.raddr]
        # A terminal sends Ctrl-C to every process of the job.
        (os.killpg if ending == signal.SIGINT else os.kill)(driver.pid, ending)
        _, messages = driver.communicate(timeout=60)
    assert set(listening) == {"127.0.0.1"}
    if ending == signal.SIGINT:
        assert driver.returncode == 130
        assert "Traceback" not in messages
        assert load("model").report_.stop_reason == "interrupted"
    deadline = time.monotonic() + 30
    while any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in family):
        assert time.monotonic() < deadline
        time.sleep(0.1)

    resumed = subprocess.run(
        [sys.executable, "-m", "margrave", *line.split(), "--resume"], capture_output=True, check=True
    )
    report = json.loads(resumed.stdout)
    assert report["certified"]
    assert report["history"][0]["dual"] > 0.5 * float(re.search(r"dual +(\S+)", progress)[1])
