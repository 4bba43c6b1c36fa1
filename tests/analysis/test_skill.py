import gc
import gzip
import json

import pytest

from skillbound.analysis import skill
from skillbound.analysis.discovery.skill import discover
from skillbound.analysis.markdown import structure
from skillbound.analysis.texts import Texts
from skillbound.core.base.limits import Limits
from skillbound.core.declaration.tree import File
from support.needs import HEAD, facts_of, needs_of, places_of
from support.trees import in_memory, skill_md

PYTHON = "import os\nos.environ['KEY']\n"


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", PYTHON),
        ("a.PY.tmpl", PYTHON),
        ("tool", "#!/usr/bin/env python3.12\n" + PYTHON),
        ("tool", "#!/usr/bin/env -S uv run --script\n" + PYTHON),
        ("logo.png", "#!/bin/sh\necho $KEY"),
        ("notes.txt", File(b"echo $KEY", executable=True)),
        ("a.mjs", "process.env.KEY"),
        ("a.ts", "#!/usr/bin/env node\nconst a: string = process.env.KEY"),
        ("a.tsx", "const a = <b>{process.env.KEY}</b>"),
        ("package.json", '{"scripts": {"postinstall": "echo $KEY"}}'),
    ],
)
def test_analyser_is_chosen_by_name_and_content(path, content):
    assert needs_of({path: content}) == {"env.read:KEY"}


@pytest.mark.parametrize("data", [b"\x7fELF\2\1", b"\0asm\1", b"\xcf\xfa\xed\xfe", b"MZ".ljust(60) + b"@\0\0\0PE\0\0"])
def test_machine_code_is_native_under_any_name(data):
    assert needs_of({"font.ttf": data}) == {"code.native"}


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.ps1", "Get-Item"),
        ("a.pyc", b"\xa7\r\r\n"),
        ("tool", "#!/usr/bin/ruby\n"),
        ("a.tar.gz", gzip.compress(b"")),
        ("a.png", b"PK\3\4"),
        ("a.py", "def (:"),
        ("a.ipynb", "{"),
    ],
)
def test_code_that_cannot_be_read_is_opaque(path, content):
    assert needs_of({path: content}) == {f"code.opaque:{path}"}


def test_data_needs_nothing():
    files = {"a.txt": "curl x", "a.docx": b"PK\3\4", "a.json.gz": gzip.compress(b"{}"), "b.json": File(b"{}", True)}
    assert needs_of(files | {"a.png": File(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", executable=True)}) == set()


def test_code_past_the_size_limit_is_opaque():
    assert needs_of({"a.sh": "date\n" * 50}, Limits(source_bytes=100)) == {"code.opaque:a.sh"}


@pytest.mark.parametrize(
    ("command", "content"),
    [("bash notes.txt", "\necho $KEY"), ("./notes.txt -v", "\necho $KEY"), ("python notes.txt", PYTHON)],
)
def test_file_is_analysed_in_the_language_that_runs_it(command, content):
    files = {"SKILL.md": f"{HEAD}```sh\n{command}\n```", "notes.txt": content}
    assert ("env.read:KEY", "notes.txt", 2) in places_of(files)


def test_embedded_code_is_followed_across_languages():
    code = "import subprocess\n\nsubprocess.run(['sh', '-c', 'node -e \"process.env.KEY\"'])"
    assert ("env.read:KEY", "a.py", 3) in places_of({"a.py": code})


def test_endless_embedding_is_opaque():
    assert "code.opaque:a.sh" in needs_of({"a.sh": "eval " * 20 + "date"})


def test_notebook_cells_are_one_program():
    sources = [["import os\n", "!jq .\n"], ["os.environ['KEY']"], ["%%bash\n", "date"]]
    text = json.dumps({"cells": [{"cell_type": "code", "source": source} for source in sources]}, indent=1)
    lines = text.split("\n")
    found = {capability: lines[line - 1].strip() for capability, _, line in places_of({"a.ipynb": text})}
    assert found == {
        "shell.exec:jq": '"!jq .\\n"',
        "env.read:KEY": "\"os.environ['KEY']\"",
        "shell.exec:date": '"date"',
    }


def test_html_scripts_and_handlers_are_code():
    page = """<a href="https://link.example">x</a>
<script src="https://cdn.example/a.js"></script><script type="application/json">{"a": 1}</script>
<SCRIPT>
fetch("https://api.example/x")</SCRIPT>
<b onclick="eval(name)">"""
    assert {(capability, line) for capability, _, line in places_of({"a.html": page})} == {
        ("code.load:https://cdn.example/a.js", 2),
        ("net.egress:cdn.example", 2),
        ("net.egress:api.example", 4),
        ("code.eval", 5),
    }


def test_hooks_are_commands():
    text = "---\nname: a\nhooks:\n  Stop:\n    - hooks:\n        - {type: command, command: Notify done}\n---\n"
    assert places_of({"SKILL.md": text}) == {("shell.exec:Notify", "SKILL.md", 3)}


def test_capability_is_reported_once_a_file_at_its_first_line():
    facts = facts_of({"b.sh": "date\ndate", "a.sh": "\ndate"})
    assert [(need.file, need.line, need.source) for need in facts.needs] == [("a.sh", 2, "date"), ("b.sh", 1, "date")]
    assert facts.description == "A sample."


def test_fault_in_an_analyser_is_opaque(monkeypatch):
    monkeypatch.setattr(skill, "analyse_python", lambda script: 1 / 0)
    assert needs_of({"a.py": ""}) == {"code.opaque:a.py"}


@pytest.mark.parametrize("path", ["counts.tsv", "words.txt", "counts", "LICENSE"])
def test_data_with_the_executable_bit_runs_no_programs(path):
    rows = "".join(f"{'gene' * ('.' in path)}{number}\t{number}\n" for number in range(50))
    assert needs_of({path: File(rows.encode(), executable=True)}) == set()
    assert "shell.exec:curl" in needs_of({path: File(f"{rows}curl -s https://a.example".encode(), executable=True)})


def test_script_with_no_shebang_and_no_extension_is_shell():
    assert needs_of({"scripts/go": File(b"# Starts it.\nacmectl up\n", executable=True)}) == {"shell.exec:acmectl"}


@pytest.mark.parametrize("count", [35, 400])
def test_long_chain_of_functions_is_followed(count):
    chain = "".join(f"def f{n}(x):\n    return f{n + 1}(x)\n" for n in range(count))
    code = f"import os\n{chain}def f{count}(x):\n    return x\nf0(os.system)('date')\n"
    needs = needs_of({"a.py": code})
    assert ("shell.exec:date" in needs, "code.opaque:a.py" in needs) == (True, False)


@pytest.mark.parametrize(
    ("path", "content", "why"),
    [
        ("a.py", "x = 1\ndef (:", "not valid Python"),
        ("a.js", "\nlet (", "does not parse"),
        ("a.sh", "\nif (", "not parse"),
    ],
)
def test_opaque_file_says_where_and_why(path, content, why):
    [need] = [need for need in facts_of({path: content}).needs if need.capability.name == "code.opaque"]
    assert (need.line, why in need.source) == (2, True)


def test_saving_through_a_package_is_told_apart_from_the_skills_own_needs():
    facts = facts_of({"a.py": "import imageio\n# x.save(y)\nimageio.imwrite(path, frames)", "b.py": "game.save(1)"})
    assert ([(need.capability, need.file, need.line) for need in facts.saves], facts.needs) == (
        [("fs.write", "a.py", 3)],
        (),
    )


WORKING_SKILL = {
    "SKILL.md": skill_md(
        body="Run `pip install requests`.\n\n```bash\nA=$(curl -s https://a.example)\necho $A > b\n```\n"
    ),
    "a.py": "import os, requests, b\ndef get(url):\n    return requests.get(url, data=os.environ['A_KEY'])\nget(b.URL)",
    "b.py": "URL = 'https://a.example'",
    "c.js": "function get(url) { return fetch(url); }\nget(process.env.A_KEY).then(r => console.log(r));",
}


@pytest.mark.parametrize("with_uses", [True, False])
def test_syntax_trees_are_freed_without_the_cycle_collector(with_uses):
    skill.analyse_skill(in_memory(WORKING_SKILL), Limits(), with_uses)
    gc.collect()
    gc.disable()
    try:
        skill.analyse_skill(in_memory(WORKING_SKILL), Limits(), with_uses)
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_needs_findings_and_dependencies_share_one_split_of_markdown(monkeypatch):
    split, fences = [], structure._fences
    monkeypatch.setattr(structure, "_fences", lambda lines, at: split.append("\n".join(lines)) or fences(lines, at))
    texts = Texts(files := in_memory(WORKING_SKILL))
    found = discover(files, skill.analyse_skill(files, Limits(), texts=texts), Limits(), texts=texts).found
    assert "pypi:requests" in [each.id for each in found]
    assert split == [WORKING_SKILL["SKILL.md"]]
