import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import dump_svmlight_file

from margrave.cli import main


@pytest.fixture
def margrave(tmp_path, monkeypatch):
    """Runs a command line in a folder with chain.svm and flat.svm, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    random = np.random.default_rng(0)
    labels = random.integers(3, size=120)
    X = np.eye(5)[labels] + random.normal(scale=0.4, size=(120, 5))
    dump_svmlight_file(X, labels - 1, "chain.svm", query_id=np.arange(120) // 4, zero_based=False)
    dump_svmlight_file(X, labels - 1, "flat.svm", zero_based=False)

    def run(line, status=0, stdin=None):
        result = CliRunner().invoke(main, line, input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
