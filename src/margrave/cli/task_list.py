"""Every task of the command line, with its formats, its options and an example.

An option that sets a parameter of the task's structure has that parameter's name. This module imports no task, so that
`--help` answers at once.
"""

from click import IntRange

from margrave.cli.declarations import DECODING, READING, TRAINING, Option, TaskEntry, switch

_ENCODING = Option("--encoding", help="The text encoding of FILE.", commands=READING, default="utf-8")
_NO_INTERCEPT = switch("--no-intercept", "Leave out the weights that no feature touches.")
_MIN_COUNT = Option("--min-count", help="Leave out string features that are rarer.  [default: 1]", type=IntRange(1))
_COSTS = Option(
    "--costs", help="A table of the costs of mistakes; or ordered, for the distance between grades.", metavar="FILE"
)
_CLASS_WEIGHT = Option(
    "--class-weight", help="The weight of a class's examples; or balanced.", multiple=True, metavar="LABEL=WEIGHT"
)
_UNANNOTATED = Option(
    "--unannotated",
    help="Say that nobody looked for this label, or type of span, in this training file.",
    commands=frozenset({"train"}),
    nargs=2,
    multiple=True,
    metavar="FILE LABEL",
)
_KERNEL = [
    Option("--kernel", help="A kernel on the features.  [default: none]", choices=("poly", "rbf")),
    Option("--degree", help="The degree of the kernel poly.  [default: 3]", type=IntRange(1, 100)),
    Option("--gamma", help="The kernel's scale.  [default: 1 / (features × their variance)]", type=float),
    Option("--components", help="The number of the kernel's landmark rows.  [default: 1000]", type=IntRange(1)),
]
_INDEX_BASE = Option(
    "--index-base",
    help="The first feature index.  [default: the model's; in training 0 if FILE uses it, else 1]",
    commands=READING,
    for_format="svmlight",
    type=IntRange(0, 1),
)


def _label_column(for_format: str, help: str) -> Option:
    return Option("--label-column", help=help, commands=READING, for_format=for_format, multiple=True, metavar="COLUMN")


def _column_type(kind: str, help: str) -> Option:
    return Option(f"--{kind}-column", help=help, for_format="csv", multiple=True, metavar="NAME")


_ROWS = [
    _ENCODING,
    _label_column("csv", "The name of the label's column."),
    _column_type("text", "Read this column as free text."),
    _column_type("category", "Read this column as categories."),
    _column_type("number", "Read this column as numbers."),
    _column_type("ignore", "Leave this column out."),
    Option("--weight-column", help="The column of sample weights.", for_format="csv", metavar="NAME"),
    Option(
        "--no-header",
        help="There are no headings; columns are named 0, 1 and so on.",
        commands=READING,
        for_format="csv",
        is_flag=True,
    ),
    Option(
        "--decimal",
        help="The decimal mark.  [default: detected from the numbers]",
        commands=READING,
        for_format="csv",
        choices=(".", ","),
    ),
    _INDEX_BASE,
]
"""The options for reading rows of features, from a table or an svmlight file."""

_CLASS_FORMATS = {
    "csv": "A table with headings, and columns of numbers, categories or free text.",
    "svmlight": "A label and then index:value pairs on each line.",
}
_HAMMING_OR_F1 = Option(
    "--loss-type", help="Count the mistakes, or take 1 − F1.  [default: hamming]", choices=("hamming", "f1")
)

_BUILT_IN = [
    TaskEntry(
        "binary",
        "Give each row one of two classes.",
        "rows.RowTask",
        "reviews.csv --label-column is_spam",
        _CLASS_FORMATS,
        [*_ROWS, _CLASS_WEIGHT, _NO_INTERCEPT, *_KERNEL],
        is_explained=True,
    ),
    TaskEntry(
        "multiclass",
        "Give each row one of several classes.",
        "rows.RowTask",
        "tickets.csv --label-column team --text-column message",
        _CLASS_FORMATS,
        [*_ROWS, _CLASS_WEIGHT, _COSTS, _NO_INTERCEPT, *_KERNEL],
        is_explained=True,
    ),
    TaskEntry(
        "taxonomy",
        "Give each row one class from a hierarchy.",
        "taxonomy.TaxonomyTask",
        "shop.svm --taxonomy shop.taxonomy",
        _CLASS_FORMATS,
        [
            Option("--taxonomy", help="The hierarchy, with a parent and a child on each line.", metavar="FILE"),
            Option("--class-names", help="A numeric label and its name on each line.", metavar="FILE"),
            *_ROWS,
            _CLASS_WEIGHT,
            _NO_INTERCEPT,
            *_KERNEL,
        ],
        is_explained=True,
    ),
    TaskEntry(
        "multilabel",
        "Give each row a set of labels.",
        "label_sets.MultilabelTask",
        "photos.arff -C 10",
        {
            "csv": "A table with one column that lists the labels, or a column of 1 and 0 for each label.",
            "svmlight": "Labels joined by commas and then index:value pairs on each line.",
            "arff": "The files of Mulan and MEKA.",
        },
        [
            *_ROWS,
            Option(
                "--labels-xml",
                help="Mulan's list of labels.  [default: the one beside FILE]",
                for_format="arff",
                metavar="FILE",
            ),
            Option(
                "--interactions",
                help="The pairs of labels that have a weight.  [default: auto, which is full for up to 16 labels]",
                choices=("auto", "none", "tree", "full"),
            ),
            _HAMMING_OR_F1,
            Option("--miss-cost", help="The cost of a missed label; a false one costs 1.  [default: 1]", type=float),
            Option(
                "--inference",
                help="How the best set is found.  [default: auto]",
                choices=("auto", "heuristic", "lp", "ilp"),
            ),
            _UNANNOTATED,
            _NO_INTERCEPT,
            *_KERNEL,
        ],
        is_explained=True,
    ),
    TaskEntry(
        "spans",
        "Find labelled spans, such as names, in raw text.",
        "spans.SpansTask",
        "trips.jsonl",
        {
            "jsonl": "A text and its spans in each object, as doccano, Prodigy and Label Studio save them.",
            "pubtator": "Titles and abstracts with their mentions.",
            "brat": "A folder of .txt and .ann files.",
            "conll": "A token on each line, with a tag such as B-PER in its last column.",
            "text": "For predict only: a text on each line.",
        },
        [
            _ENCODING,
            Option(
                "--offsets",
                help="What the offsets of spans count.  [default: detected from the spans]",
                commands=READING,
                choices=("characters", "utf-16"),
            ),
            _label_column("conll", "The number of the label's column, from 0; by default the last."),
            Option(
                "--word-list",
                "word_lists",
                help="Known words or phrases, one on each line. It may be repeated.",
                multiple=True,
                metavar="FILE",
            ),
            _MIN_COUNT,
            _HAMMING_OR_F1,
            Option("--miss-cost", help="The cost of a missed span.  [default: 2]", type=float),
            Option("--false-cost", help="The cost of a false span.  [default: 1]", type=float),
            _UNANNOTATED,
        ],
        is_explained=True,
    ),
    TaskEntry(
        "chain",
        "Give a label to each token of a sequence.",
        "tagging.TaggingTask",
        "trips.conll -C 0.1 --scheme bio",
        {
            "conll": "A token's columns on each line, and a blank line after each sequence.",
            "conllu": "The ten columns of Universal Dependencies.",
            "crfsuite": "A label and then named features on each line, separated by tabs.",
            "svmlight": "A label, the sequence's qid and then index:value pairs on each line.",
        },
        [
            _ENCODING,
            _label_column("conll", "The number of the label's column, from 0; by default the last."),
            _label_column("conllu", "The label's column, or several as one, such as UPOS,FEATS; by default UPOS."),
            Option(
                "--template",
                help="A CRF++ template.  [default: built-in features]",
                for_format="conll, conllu",
                metavar="FILE",
            ),
            Option(
                "--allowed-labels",
                help="FILE has one more column, last, with the labels allowed for each token: A, A|B, or _ for any.",
                commands=READING,
                for_format="conll",
                is_flag=True,
            ),
            _INDEX_BASE,
            Option(
                "--unknown",
                help="A token whose label is written like this, such as ?, has no known label.",
                commands=READING,
                metavar="MARK",
            ),
            _MIN_COUNT,
            Option(
                "--scheme",
                help="Allow only the sequences of tags that are legal in this scheme.",
                commands=DECODING,
                choices=("bio", "bioes"),
            ),
            Option(
                "--forbidden",
                help="Never let label B follow label A.",
                commands=DECODING,
                nargs=2,
                multiple=True,
                metavar="A B",
            ),
            switch(
                "--share-weights/--no-share-weights",
                "Whether labels share the weights of their common components.  [default: for several label columns]",
            ),
            _COSTS,
            _UNANNOTATED,
            _NO_INTERCEPT,
            *_KERNEL,
        ],
        is_explained=True,
    ),
    TaskEntry(
        "dependency",
        "Parse tagged sentences into dependency trees.",
        "parsing.DependencyTask",
        "trips.conllu -C 0.01",
        {"conllu": "The ten columns of Universal Dependencies."},
        [
            _ENCODING,
            switch(
                "--projective/--no-projective",
                "Whether arcs may not cross.  [default: the model's; in training, projective]",
                DECODING,
            ),
            Option(
                "--hash-bits",
                help="Arcs share 2 to this power of weights.  [default: 12 to 22, by the size of FILE]",
                type=IntRange(3, 27),
            ),
        ],
    ),
    TaskEntry(
        "grammar",
        "Parse tagged sentences into phrase-structure trees.",
        "parsing.GrammarTask",
        "trips.mrg -C 0.1 --max-length 15",
        {
            "brackets": "Trees in the brackets of the Penn Treebank.",
            "tagged": "For predict only: a sentence of word/TAG on each line.",
            "conll": "For predict only: a word and its tag on each line.",
            "conllu": "For predict only: the ten columns of Universal Dependencies.",
        },
        [
            _ENCODING,
            Option(
                "--max-length", help="Leave out longer sentences.", commands=DECODING, type=IntRange(1), metavar="WORDS"
            ),
            _HAMMING_OR_F1,
            switch("--no-span-features", "Score the rules alone."),
            Option("--siblings", help="The earlier children that a rule sees.  [default: 0]", type=IntRange(0, 100)),
        ],
    ),
    TaskEntry(
        "alignment",
        "Align two sequences, such as proteins or spellings.",
        "aligning.AlignmentTask",
        "spellings.fasta --context 1",
        {"fasta": "Two aligned records for each pair, with - for a gap."},
        [
            _ENCODING,
            Option("--prior", help="A known substitution matrix, as one more feature.", metavar="FILE"),
            Option("--context", help="The letters on each side that count too.  [default: 0]", type=IntRange(0, 20)),
            _NO_INTERCEPT,
        ],
    ),
    TaskEntry(
        "graph",
        "Label the pixels of images or the nodes of graphs.",
        "graphs.GraphTask",
        "shapes.npz -C 0.1",
        {"npz": "For each example N, the arrays image_N and labels_N; or nodes_N, edges_N and labels_N."},
        [
            Option(
                "--inference",
                help="How the best labels are found.  [default: auto]",
                choices=("auto", "max-product", "graph-cut", "heuristic", "lp", "ilp"),
            ),
            switch(
                "--directed/--no-directed",
                "Whether the order of an edge's two labels counts.  [default: if edges have features]",
            ),
            _NO_INTERCEPT,
        ],
    ),
    TaskEntry(
        "ranking",
        "Put the items of each query in order.",
        "ranking.RankingTask",
        "searches.svm --loss-type ndcg -C 10",
        {
            "svmlight": "A grade, the query's qid and then index:value pairs on each line, as in LETOR.",
            "csv": "A table with a column for the grade and one for the query.",
        },
        [
            Option(
                "--loss-type",
                help="Count swapped pairs, or take 1 − average precision or 1 − NDCG.  [default: pairs]",
                choices=("pairs", "map", "ndcg"),
            ),
            Option(
                "--k",
                help="The places that NDCG counts.  [default: 10]",
                commands=TRAINING | {"evaluate"},
                type=IntRange(1),
            ),
            Option(
                "--query-column",
                help="The name of the query's column, in a ranking.",
                commands=READING,
                for_format="csv",
                metavar="NAME",
            ),
            *_ROWS,
        ],
    ),
    TaskEntry(
        "matching",
        "Link the items of two sides one to one, such as words.",
        "matching.MatchingTask",
        "phrases.tsv",
        {
            "links": "A sentence, its translation and their links, such as 0-0 1-2, separated by tabs.",
            "npz": "For each example N, the arrays features_N and links_N.",
        },
        [
            _ENCODING,
            switch("--reduce-links", "Train on a one-to-one part of an .npz file's links."),
            _NO_INTERCEPT,
        ],
    ),
    TaskEntry(
        "integerprogram",
        "Choose 0/1 variables under linear constraints.",
        "programs.ProgramTask",
        "cells.npz",
        {"npz": "For each example N, the arrays features_N, terms_N, lower_N, upper_N and labels_N."},
        [
            switch(
                "--nearest-feasible", "Where a true output breaks a constraint, train on the nearest that does not."
            ),
            Option(
                "--solve-time-limit", help="The time for one search.", commands=DECODING, type=float, metavar="SECONDS"
            ),
        ],
    ),
]

TASKS = {entry.name: entry for entry in _BUILT_IN}

OWN_PROBLEM = TaskEntry(
    "PROBLEM.py",
    "Learn a problem of your own, from PROBLEM.py or PROBLEM.py:Class.",
    "own.OwnTask",
    "grades.csv",
    {"svmlight": "Unless PROBLEM.py has a function read(path), which returns X and Y."},
    [_ENCODING, _INDEX_BASE],
    is_explained=True,
)
