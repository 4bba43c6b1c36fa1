import re
from pathlib import Path

import pytest

from skillbound.cli.main import COMMANDS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = [link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))]
    targets = [(page.parent / path if path else page, anchor) for path, _, anchor in links]
    assert [(t, anchor) for t, anchor in targets if not t.exists() or (anchor and anchor not in anchors(t))] == []


def test_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in prose(PAGES[0])] == []


@pytest.mark.parametrize("name", [name for section in COMMANDS.values() for name in section])
def test_every_command_has_help_and_is_in_the_manual(name):
    from skillbound.cli.main import skillbound

    assert skillbound.get_command(None, name).help
    assert any(re.search(rf"(skillbound |`){name}\b", page.read_text(encoding="utf-8")) for page in PAGES[1:])
