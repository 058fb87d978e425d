import os
from pathlib import Path

import pytest
from hypothesis import settings

from margrave.runtime import activities

# Lines on slow work come by the clock, so they would make the messages that tests compare depend on the machine.
activities.FIRST_REPORT_SECONDS = 1e6

settings.register_profile("margrave", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("margrave")


@pytest.fixture
def data():
    """The folder of public data sets."""
    if not os.environ.get("MARGRAVE_DATA"):
        pytest.skip("set MARGRAVE_DATA to the folder of public data sets; see docs/data.md")
    return Path(os.environ["MARGRAVE_DATA"])
