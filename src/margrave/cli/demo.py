"""The demo: handwritten dates, read digit by digit and as whole sequences."""

from datetime import date, timedelta
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

from margrave.estimator import StructuredSVM
from margrave.runtime.arrays import Floats, Ints
from margrave.structures import Chain, Multiclass
from margrave.training.display import percent

_FIRST_DAY, _DAYS = date(2000, 1, 1), 10_957
_TRAINING_DATES, _TEST_DATES = 1000, 1000

_INTRODUCTION = f"""\
Reading handwritten dates, such as 20240517.

The images are real: the handwritten digits of Alpaydin and Kaynak that come with
scikit-learn, halved to 4 x 4 pixels so that one image alone is often unclear.
The strings are generated: random dates from 2000 to 2029, {_TRAINING_DATES} to train on and
{_TEST_DATES} to test on, with no image in both sets.
"""


def run() -> None:
    """Train the three models, and print how each does on the test dates."""
    print(_INTRODUCTION, flush=True)
    digits, random = load_digits(), np.random.default_rng(0)
    images = digits.images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) / 16
    half = len(images) // 2
    X, Y = _write_dates(images[:half], digits.target[:half], _TRAINING_DATES, random)
    X_test, Y_test = _write_dates(images[half:], digits.target[half:], _TEST_DATES, random)

    alone = StructuredSVM(Multiclass(), random_state=0).fit(X.reshape(-1, 16), Y.ravel())
    margin = StructuredSVM(Chain(), rescaling="margin", random_state=0).fit(X, Y)
    slack = StructuredSVM(Chain(), rescaling="slack", random_state=0).fit(X, Y)
    readings = {
        "each digit alone": (alone, alone.predict(X_test.reshape(-1, 16)).reshape(Y_test.shape)),
        "chain, margin rescaling": (margin, np.array(margin.predict(X_test))),
        "chain, slack rescaling": (slack, np.array(slack.predict(X_test))),
    }

    print(f"{'':24} {'digits':>7} {'dates':>7} {'gap':>7}  certified  seconds")
    for name, (svm, read) in readings.items():
        right, report = read == Y_test, svm.report_
        print(
            f"{name:24} {right.mean():7.1%} {right.all(axis=1).mean():7.1%} {percent(report.gap):>7}  "
            f"{'yes' if report.certified else 'no':9}  {report.seconds:7.1f}"
        )

    first = np.flatnonzero((readings["each digit alone"][1] != Y_test).any(axis=1))[:5]
    print("\nThe first five test dates that are misread one digit at a time:\n")
    for name, read in {"written": Y_test, **{name: read for name, (_, read) in readings.items()}}.items():
        print(f"{name:24} " + "  ".join("".join(map(str, read[index])) for index in first))


def _write_dates(images: Floats, digits: Ints, count: int, random: np.random.Generator) -> tuple[Floats, Any]:
    """Return random dates as images of shape (dates, 8, pixels), one random image for each digit, and the digits."""
    days = [_FIRST_DAY + timedelta(int(day)) for day in random.integers(_DAYS, size=count)]
    Y = np.array([[int(digit) for digit in f"{day:%Y%m%d}"] for day in days])
    choices = [np.flatnonzero(digits == digit) for digit in range(10)]
    return images[[[random.choice(choices[digit]) for digit in y] for y in Y]], Y
