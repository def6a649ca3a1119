"""The manual's commands and examples, run with the real engines on the built-in examples."""

import csv
import re
import shlex
from pathlib import Path

import click
import pytest

from registra.cli.main import registra, run
from registra.core.workflows.exporting.export import FORMATS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Return each fenced block's title and text."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language} ?(\S*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_commands_and_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in blocks("command-line.md", "csv"):
        Path(name).write_text(text)
    for _, text in blocks("command-line.md", "sh"):
        for line in text.splitlines():
            assert run(shlex.split(line)[1:]) == 0, line
    exec("\n".join(text for _, text in blocks("python-api.md", "python")), {})

    def column(path, name):
        return [row[name] for row in csv.DictReader(Path(path).read_text("utf-8").splitlines())]

    assert column("demo/summary.csv", "status") == ["ok", "ok"]
    assert column("cells-in-atlas.csv", "status") == ["ok", "ok"]
    assert all(column("cells-in-atlas.csv", "structure"))
    assert len(list(Path("demo/overlays").glob("*.png"))) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_in_the_manual_exists(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for line in re.findall(r"(?:^ *|[`/\\])registra ([a-z][^`\n#]*)", text, re.MULTILINE):
        command, words = registra, line.split()
        while isinstance(command, click.Group) and words and re.fullmatch("[a-z][a-z-]*", words[0]):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {"--help", *(name for option in command.params for name in option.opts)}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", line)) <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{target}#{anchor}"


def test_the_manual_lists_every_command_option_and_format():
    text = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    names, pending = {f"`{name}`" for name in FORMATS}, [*registra.commands.values()]
    while pending:
        command = pending.pop()
        pending += getattr(command, "commands", {}).values()
        names |= {command.name, *(o.opts[0] for o in command.params if isinstance(o, click.Option))}
    assert {name for name in names if name not in text} == set()
