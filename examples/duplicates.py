"""Finds the citations that name the same paper, by correlation clustering.

An input is a block of records that may match: a dict from a record's row in the file to its text fields. An output is
a list of clusters of those rows. There is a 0/1 variable for each pair, and transitivity makes the pairs into clusters.
"""

import csv
import gzip
import re

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import HashingVectorizer

from margrave import InputError, Parts, PartsProblem

LEVELS = [0.2, 0.4, 0.6, 0.8]
LEAST_LIKENESS = 0.7
TRIGRAMS = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), binary=True, alternate_sign=False)


class Duplicates(PartsProblem):
    solve_time_limit = 2.0

    def parts(self, x):
        records, (first, second), columns = list(x.values()), pairs(x), []
        for fields in [["author"], ["title"], ["venue"], sorted(records[0])]:
            likeness = cosines(records, fields)[first, second]
            is_given = np.array([bool(words(record, fields)) for record in records])
            columns += [likeness, *(likeness > level for level in LEVELS), is_given[first] & is_given[second]]
        for clue in (years, first_page, volume, kind_of_venue):
            found = np.array([clue(record) for record in records])
            agree, are_given = (found[first] & found[second]).astype(bool), found.astype(bool)
            columns += [agree, are_given[first] & are_given[second] & ~agree]
        return {"pair": Parts(np.column_stack(columns), intercept=True)}

    def to_parts(self, x, y):
        if y is None:
            raise InputError(f"the records {list(x)!r:.60} do not all have a value in the column cluster")
        cluster_of = {row: number for number, cluster in enumerate(y) for row in cluster}
        clusters, (first, second) = np.array([cluster_of[row] for row in x]), pairs(x)
        return {"pair": clusters[first] == clusters[second]}

    def from_parts(self, x, parts):
        first, second = (ends[parts["pair"]] for ends in pairs(x))
        links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(len(x), len(x)))
        return grouped(x, connected_components(links, directed=False)[1])

    def constraints(self, x):
        return None

    def violated_constraints(self, x, values):
        """If a goes with c and c with b, then a goes with b: y[a, c] + y[c, b] − y[a, b] ≤ 1, for the worst c."""
        a, b = pairs(x)
        number, joined = np.zeros((len(x), len(x)), int), np.zeros((len(x), len(x)))
        number[a, b] = number[b, a] = np.arange(len(a))
        joined[a, b] = joined[b, a] = values["pair"]
        c = np.concatenate([(joined[at] + joined[at + 1 :]).argmax(axis=1) for at in range(len(x))])
        is_broken = joined[a, c] + joined[c, b] - joined[a, b] > 1 + 1e-6
        columns = np.column_stack([number[a, c], number[c, b], number[a, b]])[is_broken]
        rows = np.tile([1, 1, -1], len(columns)), columns.ravel(), 3 * np.arange(len(columns) + 1)
        return LinearConstraint(sparse.csr_array(rows, shape=(len(columns), len(a))), -np.inf, 1)


def pairs(x):
    return np.triu_indices(len(x), 1)


def grouped(items, keys):
    groups = {}
    for item, key in zip(items, keys, strict=True):
        groups.setdefault(key, []).append(item)
    return list(groups.values())


def words(record, fields):
    return " ".join(re.findall(r"\w+", " ".join(record.get(name, "") for name in fields).lower()))


def cosines(records, fields):
    trigrams = TRIGRAMS.transform([words(record, fields) for record in records])
    return (trigrams @ trigrams.T).toarray()


def years(record):
    return set(re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", record.get("year", "")))


def first_page(record):
    return set(re.findall(r"\d+", record.get("pages", ""))[:1])


def volume(record):
    return set(re.findall(r"\d+", record.get("volume", ""))[:1])


def kind_of_venue(record):
    text = words(record, ["venue", "institution", "note"])
    if re.search(r"proc|conf|symp|workshop|advances", text):
        return {"conference"}
    if re.search(r"tech|report|thesis|manuscript|univ", text):
        return {"report"}
    return {"journal"} if text else set()


def read_table(path):
    """Return the records of a file by their numbers, under the names of the columns in lower case."""
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
        header = file.readline()
        names, *rows = csv.reader([header, *file], delimiter=max(",;\t", key=header.count), skipinitialspace=True)
    names, rows = [name.strip().lower() for name in names], [row for row in rows if any(row)]
    if "title" not in names or not rows:
        raise InputError(f"{path}: expected a header with the column title, and then some records")
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise InputError(f"{path}: record {number} has {len(row)} fields, but the header has {len(names)}")
    return {number: dict(zip(names, row, strict=True)) for number, row in enumerate(rows, 1)}


def read(path):
    """Return the blocks of records whose titles are alike, and the true clusters of each if the file has them."""
    table = read_table(path)
    # The ids are dropped and the records are sorted by their text, so that neither can give the answer away.
    fields = sorted(table[1].keys() - {"id", "cluster"})
    rows = sorted(table, key=lambda row: [table[row][name] for name in fields])
    are_alike = cosines([table[row] for row in rows], ["title"]) >= LEAST_LIKENESS
    blocks = grouped(rows, connected_components(are_alike)[1])
    X = [{row: {name: table[row][name] for name in fields} for row in block} for block in blocks]
    clusters = [[table[row].get("cluster") for row in block] for block in blocks]
    return X, [grouped(block, each) if all(each) else None for block, each in zip(blocks, clusters, strict=True)]


def show(y):
    return "\n".join(" ".join(map(str, sorted(cluster))) for cluster in y)
