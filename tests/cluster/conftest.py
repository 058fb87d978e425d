import os
from pathlib import Path

import pytest

from margrave.cluster.clients import local_client


@pytest.fixture(scope="package")
def client():
    """Two workers in processes of their own, which can import the tests' problems."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent), prepend=os.pathsep)
        with local_client(2) as client:
            yield client
