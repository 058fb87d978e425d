"""Each task's help tells the truth, and a file for another task is named as such."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from margrave.cli import main
from margrave.cli.task_list import TASKS
from margrave.structures.registry import built_in, task_names

EXAMPLES = Path(__file__).parents[2] / "examples"
SUITS = {
    "photos.arff": "the task multilabel",
    "sets.svm": "the task multilabel",
    "trips.jsonl": "the task spans",
    "abstracts.txt": "the task spans",
    "annotated": "the task spans",
    "spellings.fasta": "the task alignment",
    "trips.mrg": "the task grammar",
    "phrases.tsv": "the task matching",
    "shapes.npz": "the task graph",
    "cells.npz": "the task integerprogram",
    "words.conll": "the task chain",
    "trips.conll": "the tasks chain and spans",
    "trips.conllu": "the tasks chain and dependency",
    "searches.svm": "the tasks chain and ranking",
    "shop.svm": "the tasks binary, multiclass, taxonomy and multilabel",
    "tickets.csv": "the tasks binary, multiclass, taxonomy, multilabel and ranking",
}


@pytest.fixture(autouse=True)
def files(margrave):
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    shutil.copy("grades.py", "PROBLEM.py")
    Path("reviews.csv").write_text("stars,is_spam\n1,yes\n5,no\n")
    Path("words.conll").write_text("We PRON\nfly VERB\n\nOwls NOUN\nhunt VERB\n")
    Path("sets.svm").write_text("6,7 1:1\n6 2:1\n")
    Path("abstracts.txt").write_text("1|t|Owls\n1|a|They hunt.\n1\t0\t4\tOwls\tBird\t-\n")
    Path("annotated").mkdir()
    Path("annotated/a.txt").write_text("Owls hunt.")
    Path("annotated/a.ann").write_text("T1\tBird 0 4\tOwls\n")
    np.savez("shapes.npz", image_0=np.eye(3, dtype=int), labels_0=np.eye(3, dtype=int))
    np.savez("cells.npz", features_0=np.eye(2), terms_0=[[0, 0, 1]], lower_0=[0], upper_0=[1], labels_0=[1, 0])


class Read(BaseException):
    """The options and the files were accepted, and training would now start."""


@pytest.fixture
def no_training(monkeypatch):
    def stop(*arguments):
        raise Read

    monkeypatch.setattr("margrave.cli.learning.fit_model", stop)


def flags(text):
    return set(re.findall(r"--[\w-]+", " ".join(re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE))))


@pytest.mark.parametrize("command", ["", "train", "tune"])
def test_the_bare_help_lists_every_task_and_none_of_their_options(margrave, command):
    shown = margrave(f"{command} --help").stdout
    assert all(f"\n  {task}  " in shown for task in task_names())
    assert "--encoding" not in shown


@pytest.mark.parametrize("task", task_names())
def test_a_task_shows_the_options_of_its_own_parameters_and_of_no_others(margrave, task):
    def options(task):
        return {name.replace("_", "-").removesuffix("s") for name in built_in(task)().get_params()}

    without_option = {"label", "edge", "column-type"}
    shown = {flag[2:].removeprefix("no-").removesuffix("s") for flag in flags(margrave(f"train {task} --help").stdout)}
    assert shown & set().union(*map(options, task_names())) == options(task) - without_option


def test_every_option_is_in_the_help_of_some_task(margrave):
    shown = set().union(*(flags(margrave(f"train {task} -h").stdout) for task in TASKS))
    taken = {flag for each in main.commands["train"].params for flag in (*each.opts, *each.secondary_opts)}
    assert shown - {"--help"} == {flag for flag in taken if flag.startswith("--")}


def test_the_task_is_found_among_other_arguments(margrave):
    assert margrave("train -C 1 --format conll CHAIN a.conll --help").stdout == margrave("train chain -h").stdout


@pytest.mark.parametrize("task", [*TASKS, "mine.py:Mine"])
def test_the_example_in_the_help_is_accepted(margrave, no_training, task):
    (example,) = re.findall(r"Example:\n  \S+ (.*)", margrave(f"train {task} --help").stdout)
    with pytest.raises(Read):
        margrave(example)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("file", "tasks"), SUITS.items())
def test_a_task_that_cannot_read_a_file_names_those_that_can(margrave, no_training, file, tasks):
    refusals = 0
    for task in set(TASKS) - {"taxonomy"} - set(re.findall(r"\w+", tasks)):
        try:
            said = margrave(f"train {task} {file} -o m.mgv", 1).stderr
        except Read:
            continue
        assert said.endswith(f", which is for {tasks}.\n"), said
        refusals += 1
    assert refusals >= 6


@pytest.mark.parametrize(
    "line", ["tune grammar trips.jsonl", "evaluate chain trips.jsonl --predictions trips.conll", "train binary - -o m"]
)
def test_other_commands_and_standard_input_get_the_suggestion_too(margrave, line):
    assert "looks like JSON, which is for the task spans" in margrave(line, 1, Path("trips.jsonl").read_text()).stderr


def test_a_fault_in_a_file_of_the_right_kind_gets_no_suggestion(margrave):
    Path("bad.svm").write_text("1 1:1\n2 2:1\n1 1:nan\n")
    Path("bad.tsv").write_text("We\tPRON\nfly\tVERB\n\nto\tADP\tmore\nOslo\tNOUN\n")
    for line in ("multiclass bad.svm", "chain bad.tsv", "chain trips.jsonl --format conll"):
        assert "looks like" not in margrave(f"train {line} -o m.mgv", 1).stderr


@pytest.mark.filterwarnings("default")
def test_sentence_pairs_that_pass_for_columns_get_a_warning(margrave):
    assert "is it meant for another task" in margrave("train chain phrases.tsv -o m.mgv").stderr
