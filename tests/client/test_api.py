from concurrent.futures import ThreadPoolExecutor

import pytest

from skillbound import client

SHELL = {"run.py": "import subprocess\nsubprocess.run(['sh', '-c', 'true'])\n"}


def test_program_publishes_fetches_and_verifies_and_every_refusal_is_raised(user, ns):
    top = user.skill(f"{ns}/top", toml=f'[dependencies]\nskills = {{ "{ns}/base" = "^1" }}')
    with user.connect() as line:
        published = client.publish(top, str(user.skill(f"{ns}/base")), connection=line)
        assert [decision.skill for decision in published] == [f"{ns}/base", f"{ns}/top"]
        fetched = client.fetch(f"{ns}/top@^1", "skills", project=user.project, connection=line)
        assert [checked.root for checked in client.verify(user.project)] == [fetched.decision.root]

        (user.project / "skills/base/SKILL.md").unlink()
        with pytest.raises(client.VerificationFailed, match=r"skills/base/SKILL\.md is missing"):
            client.verify(user.project)
        client.sync(user.project, connection=line)

        with pytest.raises(client.NotAdmitted):
            client.publish(user.skill(f"{ns}/base", "1.1.0", files=SHELL), connection=line)
        client.publish(user.skill(f"{ns}/base", "1.1.0", 'capabilities = ["shell.exec"]', SHELL), connection=line)
        with pytest.raises(client.NotAdmitted) as refusal:
            client.fetch(f"{ns}/top", "skills", project=user.project, connection=line)
        assert {excess.holder for excess in refusal.value.decision.excess} == {f"skill:{ns}/base"}
        with pytest.raises(client.NotAdmitted, match=r"shell\.exec"):
            client.fetch(f"{ns}/base", "other", project=user.project, deny="shell.exec", connection=line)

        user("revoke", f"{ns}/base@1.0.0", "--reason", "leaks keys")
        with pytest.raises(client.Rejected, match="leaks keys"):
            client.verify(user.project, online=True, connection=line)


def test_only_the_public_names_are_exported():
    assert [getattr(client, name).__name__ for name in client.__all__] == client.__all__
    assert not hasattr(client, "Project")


def test_many_threads_share_one_connection(user, ns):
    user.publish(f"{ns}/a")
    with user.connect() as line, ThreadPoolExecutor(64) as threads:
        found = list(threads.map(line.skill, [f"{ns}/a"] * 640))
    assert {skill.name for skill in found} == {f"{ns}/a"}
