"""Every signature and check has a specimen that it alone catches, and every signal has one that shows it."""

import tomllib
from collections import defaultdict
from pathlib import Path

import pytest

from skillbound.analysis import matching
from skillbound.analysis.threats import scanner, verdicts
from skillbound.analysis.threats.signals import PATTERNS
from skillbound.analysis.threats.signatures import SIGNATURES
from support.threats import findings

SPELLINGS = tomllib.loads(Path(__file__).with_name("spellings.toml").read_text())


@pytest.fixture(scope="module")
def seen():
    """What alone gave a specimen its rule, and the signals of all specimens."""
    alone, signals, causes = set(), set(), defaultdict(set)
    match, collect = matching.Vocabulary.signals, scanner._findings

    def matched(self, text):
        signals.update(found := match(self, text))
        return found

    def named(check):
        return lambda case: (hit._replace(reason=check.__name__) for hit in check(case))

    def collected(graded):
        for _, (hit, severity) in graded:
            causes[hit.rule].update([hit.reason] if severity != "low" else [])
        return collect(graded)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching.Vocabulary, "signals", matched)
        patch.setattr(scanner, "_findings", collected)
        patch.setattr(verdicts, "CHECKS", {verb: [*map(named, some)] for verb, some in verdicts.CHECKS.items()})
        for rule, specimens in SPELLINGS.items():
            for path, text in specimens:
                causes.clear()
                findings(text if path == "SKILL.md" else {path: text})
                alone |= causes[rule] if len(causes[rule]) == 1 else set()
    return alone, signals


def test_every_signature_alone_catches_a_specimen(seen):
    reasons = [signature.reason for signature in SIGNATURES]
    assert len(set(reasons)) == len(reasons)
    assert [reason for reason in reasons if reason not in seen[0]] == []


def test_every_check_alone_catches_a_specimen(seen):
    assert {check.__name__ for some in verdicts.CHECKS.values() for check in some} - seen[0] == set()


def test_every_signal_shows_in_a_specimen(seen):
    assert PATTERNS.keys() - seen[1] == set()
