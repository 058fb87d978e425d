"""Integer programs at full size, and the examples on RNA and on citations on public data."""

import gzip

import pytest

from margrave import StructuredSVM
from margrave.structures import IntegerProgram

import programs
from films import film


@pytest.mark.parametrize("solver", ["dual", "1-slack"])
def test_a_film_reaches_the_optimum_that_structsvm_finds(solver):
    x, y = film(0)
    report = StructuredSVM(IntegerProgram(), solver=solver, tol=1e-3).fit([x], [y]).report_
    assert report.certified
    assert report.dual <= 259.99
    assert report.primal >= 259.73


def test_a_small_film_is_certified_under_slack_rescaling():
    x, y = film(0, frames=4, cells=6)
    assert StructuredSVM(IntegerProgram(), rescaling="slack").fit([x], [y]).report_.certified


@pytest.mark.slow
def test_a_fifth_of_the_rna_reaches_its_optimum_and_folds_about_as_well_as_viennarna(data, tmp_path):
    """ViennaRNA scores 0.695. Fits within 1% of this optimum score from 0.68 to 0.72, by their seed."""
    records = gzip.decompress((data / "rna-rivas/trainA.dbn.gz").read_bytes()).decode().split(">")[1::5]
    (tmp_path / "train").write_text(">" + ">".join(records))
    result = programs.fold_rna(data, tmp_path / "train")
    assert result["certified"]
    assert result["dual"] <= 1739.4
    assert result["primal"] >= 1738.6
    assert result["testA"] > 0.66


@pytest.mark.slow
def test_citations_are_clustered_better_than_by_pairs(data):
    assert programs.match_citations(data)["test"] > 0.82
