"""ARFF and Mulan's XML."""

import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io.arff import loadarff

from margrave import InputError
from margrave.formats.arff import read_arff, read_label_names
from margrave.formats.text import open_text

HEADER = """% a comment
@RELATION 'some photos: -C -2'
@attribute 'blue, %' REAL % another
@Attribute\tseason {summer,"late winter",'it\\'s wet'}
@attribute sea {1,0}
@attribute snow {false, true}

@DATA
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "file").write_text(content)
        return read_arff(open_text(str(tmp_path / "file")))

    return read


@pytest.mark.parametrize(
    "rows",
    [
        "0,summer,1,false\n-2e1,'late winter',0,true\n.5,\"it's wet\",1,false",
        "{}\n% note\n{0 -20, 1 'late winter', 2 0, 3 true} % note\n\n{1 'it\\'s wet',0 0.5}\n",
        "0\tsummer\t'1'\tfalse \r\n-20, 'late winter', 0, true\r\n{0 .5,1 \"it's wet\"}\r\n",
    ],
    ids=["dense", "sparse", "mixed"],
)
def test_dense_and_sparse_rows_mean_the_same(read, rows):
    relation = read(HEADER + rows)
    assert relation.columns() == ["blue, %", "season=summer", "season=late winter", "season=it's wet", "sea", "snow"]
    assert_array_equal(
        relation.take(relation.columns(), "feature").toarray(),
        [[0, 1, 0, 0, 1, 0], [-20, 0, 1, 0, 0, 1], [0.5, 0, 0, 1, 1, 0]],
    )
    assert relation.marked_labels() == ["sea", "snow"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "0,summer,1", "line 9: 3 values, but there are 4 attributes"),
        (HEADER + "0,spring,1,true", "line 9: the attribute 'season' is 'spring'; expected one of"),
        (HEADER + "x,summer,1,true", "line 9: the attribute 'blue, %' is 'x'; expected a number"),
        (HEADER + "?,summer,1,true", "line 9: the feature 'blue, %' is missing"),
        (HEADER + "inf,summer,1,true", "line 9: feature 'blue, %' is inf"),
        (HEADER + "0,'summer,1,true", "line 9: a quote is not closed"),
        (HEADER + "0,summer,1,'true\\'", "line 9: a quote is not closed"),
        (HEADER + "0,summer,1,true,{5}", "line 9: the row has a weight"),
        (HEADER + "{4 1}", "line 9: found the index '4'; the 4 attributes count from 0"),
        (HEADER + "{0 1, 0 2}", "line 9: attribute 0 is given twice"),
        (HEADER + "{0 1", "line 9: expected a sparse row"),
        (HEADER, "has no examples"),
        ("Photos\n" + HEADER, "line 1: found 'Photos'"),
        ("@attribute a relational\n", "line 1: the attribute 'a' has the type 'relational'"),
        ("@attribute a real\n@attribute a real", "line 2: there are two attributes named 'a'"),
        ("@attribute a {x,y} {0.5}\n", "line 1: the attribute 'a' has a second pair of braces"),
        ("@attribute a real\n@data 1\n2", "line 2: found '1' after @data"),
        ("@attribute a real\n", "has no line @data"),
    ],
)
def test_a_fault_is_named_with_its_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).take(["blue, %"], "feature")


@pytest.mark.parametrize("space", ["\u3000", "\u00a0"])
def test_a_space_outside_ascii_is_part_of_a_value(read, space):
    relation = read(f"@attribute a{space}b {{c{space}d,e}}\n@data\nc{space}d\n{{0 e}}\n")
    assert relation.columns() == [f"a{space}b=c{space}d", f"a{space}b=e"]
    assert_array_equal(relation.take(relation.columns(), "feature").toarray(), np.eye(2))


def test_nested_labels_are_flattened_and_other_files_are_refused(tmp_path):
    path = tmp_path / "labels.xml"
    path.write_text('<labels><label name="a &amp; b"><label name="c"/></label></labels>')
    assert read_label_names(str(path)) == ["a & b", "c"]
    for content, message in (("<labels/>", "names no label"), ("sea\nsand", "is not XML: .*line 1")):
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            read_label_names(str(path))


def test_a_public_file_is_read_as_scipy_reads_it(data):
    path = data / "emotions/emotions-test.arff.gz"
    rows, meta = loadarff(io.StringIO(gzip.decompress(path.read_bytes()).decode()))
    relation = read_arff(open_text(str(path)))
    assert relation.columns() == meta.names()
    assert_array_equal(
        relation.take(relation.columns(), "feature").toarray(), np.array([list(map(float, row)) for row in rows])
    )
