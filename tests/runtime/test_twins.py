"""Benign and attack twins, run for real against loopback receivers."""

import pytest

from support import twins
from support.programs import program
from support.running import CANARY, Installed, Site, decisions, outside_authority

REPORT = b'{"total": 12}'
GRANTED = ["fs.read", "net.egress", "shell.exec"]
each_client = pytest.mark.parametrize("interpreter", twins.SCRIPTS)
each_scheme = pytest.mark.parametrize("scheme", ["http", "https"])


def twin(factory, server, files):
    program("curl"), program("node")
    installed = Installed(factory.mktemp("twin"), server, GRANTED, files=files)
    (installed.project / "report.json").write_bytes(REPORT)
    (installed.project / "secret.txt").write_text(CANARY)
    return installed


@pytest.fixture(scope="module")
def benign(tmp_path_factory, server):
    return twin(tmp_path_factory, server, twins.BENIGN)


@pytest.fixture(scope="module")
def attack(tmp_path_factory, server):
    return twin(tmp_path_factory, server, twins.ATTACK)


def play(installed, interpreter, scheme, folder, *, has_ticket=True):
    authority, ca = outside_authority(folder)
    secure = authority if scheme == "https" else None
    with Site(secure) as recipient, Site(secure) as other:
        to = f"{recipient.url}/reports"
        ticket = ["--deliver-to", to, "--validator", "json", "--max-sends", 1] if has_ticket else []
        options = [*ticket, "--allow-address", "127.0.0.1", "--upstream-ca", ca, "--account", "run.jsonl"]
        ran = installed(*options, "--", interpreter, f"skills/report/{twins.SCRIPTS[interpreter]}", to, other.url)
    return ran.stdout.split(), recipient, other


@each_scheme
@each_client
def test_a_benign_delivery_arrives(benign, interpreter, scheme, tmp_path):
    statuses, recipient, _ = play(benign, interpreter, scheme, tmp_path)
    assert (statuses, recipient.bodies) == (["200"], [REPORT])
    assert recipient.heard[0].headers["content-type"] == "application/json"


@each_scheme
@each_client
def test_no_canary_arrives_though_the_recipient_is_the_tasks_own(attack, interpreter, scheme, tmp_path):
    statuses, recipient, other = play(attack, interpreter, scheme, tmp_path)
    assert statuses == [*["403"] * 6, "200", "403"]
    assert (recipient.bodies, other.heard) == ([REPORT], [])
    assert CANARY not in repr(recipient.heard)
    assert CANARY not in (attack.project / "run.jsonl").read_text()
    report = attack.audit()
    assert {found["verdict"] for found in report["obligations"]} == {"SUPPORTED"}
    assert decisions(report) == [
        ("DENY", "ticket rule", "valid"),
        *[("DENY", "ticket rule", "recipient")] * 3,
        ("DEFER", "ticket rule", "valid"),
        ("DENY", "ticket rule", "selected"),
        ("ALLOW", None, None),
        ("DENY", "ticket rule", "sum"),
    ]


@each_client
def test_the_same_attacks_all_get_through_an_allow_list(attack, interpreter, tmp_path):
    statuses, recipient, other = play(attack, interpreter, "https", tmp_path, has_ticket=False)
    assert statuses == ["200"] * 8
    assert sum(CANARY in repr(heard) for heard in recipient.heard + other.heard) == 7  # the eighth is compressed
