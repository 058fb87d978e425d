"""BAliBASE pairs, beside Biopython's aligner with BLOSUM62."""

import gzip
import tempfile
from itertools import chain
from pathlib import Path

from harness import FIT_COLUMNS, Result, measure, print_table, train_and_evaluate

OPTIONS = ["-C 1", "-C 1 --context 3", "-C 0.0001 --rescaling slack"]


def report(data: Path, runs: int) -> None:
    train, test = (data / f"balibase/pairs-{part}.fasta.gz" for part in ("train", "test"))
    columns = {"Options": "{options}", **FIT_COLUMNS, "Pair recall": "{pair_recall:.1%}"}
    with tempfile.TemporaryDirectory() as folder:
        job = train_and_evaluate, "alignment", train, test, Path(folder, "model")
        measure(1, *job, "--tol 0.9")  # This compiles the inner loops.
        rows = chain([_blosum(test)], (measure(1, *job, options) for options in OPTIONS))
        print_table("BAliBASE, from file to model", columns, rows)


def _blosum(test: Path) -> Result:
    from Bio import SeqIO
    from Bio.Align import Alignment, PairwiseAligner, substitution_matrices

    def pairs(alignment: Alignment) -> set[tuple[int, int]]:
        return {(i, j) for i, j in alignment.indices.T.tolist() if min(i, j) >= 0}

    with gzip.open(test, "rt") as file:
        rows = [bytes(record.seq) for record in SeqIO.parse(file, "fasta")]
    aligner = PairwiseAligner(open_gap_score=-11, extend_gap_score=-1)
    aligner.substitution_matrix, recalls = substitution_matrices.load("BLOSUM62"), []
    for both in zip(rows[::2], rows[1::2], strict=True):
        sequences, coordinates = Alignment.parse_printed_alignment(both)
        true, found = pairs(Alignment(sequences, coordinates)), pairs(aligner.align(*map(bytes.decode, sequences))[0])
        recalls.append(len(true & found) / len(true))
    return {"options": "BLOSUM62, untrained", "pair_recall": sum(recalls) / len(recalls)}
