"""Models in open files and in bytes, and at the limit of the format."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from margrave import InputError, StructuredSVM, load
from margrave.structures import Multiclass


@pytest.fixture
def svm():
    return StructuredSVM(Multiclass()).fit(np.eye(2), ["a", "b"])


def test_a_model_goes_through_open_files_and_bytes(svm, tmp_path):
    svm.save(buffer := io.BytesIO())
    svm.save(tmp_path / "named")
    with (tmp_path / "opened").open("wb") as file:
        svm.save(file)
    with (tmp_path / "named").open("rb") as file:
        for source in (file, buffer.getvalue(), buffer.getbuffer(), io.BytesIO(buffer.getvalue()), tmp_path / "opened"):
            assert_array_equal(load(source).coef_, svm.coef_)
    with pytest.raises(InputError, match="the content given is truncated"):
        load(buffer.getvalue()[:-1])


@pytest.mark.parametrize("wrong", [io.StringIO(), 7, None])
def test_anything_else_is_refused_with_the_form_to_use(svm, wrong):
    with pytest.raises(InputError, match="open in the mode 'rb'"):
        load(wrong)
    with pytest.raises(InputError, match="open in the mode 'wb'"):
        svm.save(wrong)


def test_a_header_that_could_not_be_read_back_is_refused_and_the_old_model_stays(svm, tmp_path):
    """Each quote takes four bytes of the header, whose JSON is inside JSON."""
    svm.save(path := tmp_path / "model")
    with pytest.raises(InputError, match="past the 100 MB"):
        StructuredSVM(Multiclass()).fit(np.eye(2), ["a", '"' * 25_000_000]).save(path)
    assert load(path).problem_.labels_ == ["a", "b"]
