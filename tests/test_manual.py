"""The manual's examples run, and its links resolve."""

import glob
import re
import shlex
import shutil

import pytest
from support import ROOT

import treediff

PAGES = [
    *sorted(ROOT.glob("*.md")),
    ROOT / "checkpoints/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]
# The commands that are run, and the flags that shorten each.
FLAGS_BY_COMMAND = {
    "solve": "--time 0.3",
    "render": "",
    "sample": "",
    "train": "--minutes 0.002 --set check.pictures=0 --overwrite",
    "eval": "-n 2 --nodes 20",
    **dict.fromkeys(("edit", "ask", "classify"), "--model HuggingFaceTB/SmolLM2-135M-Instruct"),
}


def list_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def parametrize_pages(pattern):
    pages = [page for page in PAGES if re.search(pattern, page.read_text(), re.M)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture
def reader_directory(tmp_path, monkeypatch):
    """The working directory, with the files that the examples assume."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "examples/sketch.jpg", tmp_path / "photo.jpg")
    (classes,) = list_code_blocks(ROOT / "docs/classifying.md", "toml")
    (tmp_path / "classes.toml").write_text(classes)
    examples = "labelled/mushroom/a.png", "labelled/umbrella/a.png"
    for name in ("picture.png", "icons/ring.png", *examples):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        treediff.render("(- (Circle 4 8 8) (Circle 2 8 8))").save(tmp_path / name)
    monkeypatch.chdir(tmp_path)


@parametrize_pages("```python")
def test_python_examples_run(page, reader_directory, capsys):
    for block in list_code_blocks(page, "python"):
        exec(block, {})
        assert capsys.readouterr().out or "assert " in block


@parametrize_pages(rf"^treediff ({'|'.join(FLAGS_BY_COMMAND)}) ")
def test_commands_succeed(page, reader_directory, cli, monkeypatch):
    for line in "".join(list_code_blocks(page, "sh")).splitlines():
        match shlex.split(line, comments=True):
            case ["cd", directory]:
                monkeypatch.chdir(directory)
            case ["treediff", name, *words] if name in FLAGS_BY_COMMAND:
                arguments = [path for word in words for path in glob.glob(word) or [word]]
                status, _, errors = cli(name, *arguments, *FLAGS_BY_COMMAND[name].split())
                assert not status, f"{line}\n{errors}"


@parametrize_pages(r"\]\(")
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked_path = page.parent / path if path else page
        assert linked_path.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked_path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
