import pytest

from skillbound.analysis.allowed_tools import tool_needs
from support.needs import places_of


@pytest.mark.parametrize(
    "value", ["Read Bash(jq -r *)", "Read, Bash(jq -r *)", "[Read, Bash(jq:*)]", "\n  - Read\n  - Bash(jq -r *)"]
)
def test_every_spelling_gives_the_same_needs(value):
    places = places_of({"SKILL.md": f"---\nname: a\nallowed-tools: {value}\n---\n"})
    assert places == {("fs.read", "SKILL.md", 3), ("shell.exec:jq", "SKILL.md", 3)}


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("Bash", "shell.exec"),
        ("Bash(*)", "shell.exec"),
        ("Bash(git*)", "shell.exec"),
        ("Bash(git add *)", "shell.exec:git fs.write"),
        ("Bash(curl:*)", "shell.exec:curl net.egress"),
        ("Bash(sudo *)", "shell.exec:sudo shell.exec system.admin"),
        ("WebFetch", "net.egress"),
        ("WebFetch(domain:a.example)", "net.egress:a.example"),
        ("Read(./x/**)", "fs.read:x/**"),
        ("Read(~/.ssh/**)", "secret.read:~/.ssh/**"),
        ("Edit(docs/**)", "fs.write:docs/**"),
        ("mcp__github__create_issue", "tool.call:github/create_issue"),
        ("mcp__github__*", "tool.call:github"),
        ("Teleport", "tool.call:teleport"),
        ("TodoWrite", ""),
    ],
)
def test_entry_needs_what_it_approves(entry, expected):
    assert set(tool_needs(entry)) == set(expected.split())
