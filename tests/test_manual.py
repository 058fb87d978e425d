"""The examples in the README and the manual run, and print what they say."""

import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from margrave.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"python", "console"} & dict(blocks(page)).keys()], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    if "import torch" in page.read_text(encoding="utf-8"):
        pytest.importorskip("torch", reason="install the extra [torch]")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "manual"}
    for language, content in blocks(page):
        if language == "python":
            exec(compile(content, page.name, "exec"), namespace)
        elif language == "text":
            assert capsys.readouterr().out == content
        elif language == "console":
            for line in content.splitlines():
                result = CliRunner().invoke(main, line.removeprefix("$ margrave "), catch_exceptions=False)
                assert result.exit_code == 0, result.output


def test_every_link_within_the_project_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            text = (page.parent / (path or page.name)).read_bytes().decode(errors="replace")
            titles = re.findall("^#+ (.*)", text, re.MULTILINE)
            headings = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert not anchor or anchor in headings, f"{page.name}: {path}#{anchor}"


def test_the_api_reference_has_every_public_name_and_no_other():
    pinned = (ROOT / "tests/compatibility/interface.txt").read_text(encoding="utf-8")
    names = set(re.findall(r"^margrave(?:\.structures|\.torch)?\.\w+", pinned, re.MULTILINE))
    listed = re.findall(r"^\.\. auto\w+:: ([\w.]+)$", (ROOT / "docs/api.rst").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(listed) == names
