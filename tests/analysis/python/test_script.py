import pytest

from skillbound.analysis.code import Embedded, Script
from skillbound.analysis.python.script import analyse_python
from support.python_code import GAINS, HARMLESS


def analyse(code, path="scripts/run.py", siblings=()):
    return analyse_python(Script(path, code.encode() if isinstance(code, str) else code, frozenset(siblings)))


def needs(code, **where):
    return {need.capability for need in analyse(code, **where).needs}


@pytest.mark.parametrize(("capability", "code"), GAINS)
def test_capability_is_found_however_it_is_spelled(capability, code):
    assert capability in {need.name for need in needs(code)}


@pytest.mark.parametrize("code", HARMLESS)
def test_harmless_code_needs_nothing(code):
    assert needs(code) == set()


PRELUDE = "import os, socket, shutil, sqlite3, subprocess, requests, httpx, anthropic\nfrom pathlib import Path\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("B = 'https://API.acme.example:8443'\nrequests.get(f'{B}/v1/{x}')", "net.egress:api.acme.example"),
        ("requests.get('https://a.example/%s' % x)", "net.egress:a.example"),
        ("requests.get('https://{}/{}'.format('a.example', x))", "net.egress:a.example"),
        ("requests.get('https://a.example' + x)", "net.egress"),
        ("requests.get(f'https://{x}.a.example/')", "net.egress"),
        ("requests.get('https://a.example@b.example/')", "net.egress:b.example"),
        ("u = 'https://a.example'\nu += x\nrequests.get(u)", "net.egress"),
        ("u = 'https://a.example/'\ndef f():\n    global u\n    u = x\nrequests.get(u)", "net.egress"),
        ("def f(u='https://a.example/'): requests.get(u)", "net.egress"),
        ("requests.get('https://a.example/', proxies=p)", "net.egress"),
        (
            "for h in 'a.example', 'b.example': requests.get(f'https://{h}')",
            "net.egress:a.example net.egress:b.example",
        ),
        ("with requests.Session() as s: s.request('GET', 'https://a.example')", "net.egress:a.example"),
        ("c = httpx.Client(base_url='https://a.example')\nc.get(f'/v1/{x}')", "net.egress:a.example"),
        ("c = httpx.Client(base_url='https://a.example')\nc.get(x)", "net.egress"),
        ("def f(s): s.get('https://a.example')\nf(requests.Session())", "net.egress:a.example"),
        ("def f(*s): pass\nf(requests.Session())", "net.egress"),
        ("requests.get(b'https://a.example/'.decode('cp037'))", "net.egress"),
        ("socket.create_connection(('localhost', port))", "net.egress:localhost"),
        ("socket.create_server(('127.0.0.1', 80))", "net.listen:127.0.0.1"),
        ("subprocess.run(['/usr/bin/git', x])", "shell.exec:git"),
        ("c = ['git']\nc.append(x)\nsubprocess.run(c)", "shell.exec:git"),
        ("c = ['git']\nc.insert(0, x)\nsubprocess.run(c)", "shell.exec"),
        ("c = ['git']\nc[0] = x\nsubprocess.run(c)", "shell.exec"),
        ("subprocess.run(['git'], executable=x)", "shell.exec"),
        ("os.system(f'git {x}')", "shell.exec"),
        ("e = os.environ\ne.get('A'); e['B']; 'C' in e", "env.read:A env.read:B env.read:C"),
        ("(Path.home() / '.ssh' / 'id_rsa').read_text()", "secret.read:~/.ssh/id_rsa"),
        ("open(os.path.join('out', 'a.txt'), 'w')", "fs.write:out/a.txt"),
        ("open(f'out/{x}', 'w')", "fs.write"),
        ("os.chdir(x)\nopen('a.txt')", "fs.read"),
        ("shutil.rmtree('build')", "fs.write:build/**"),
        ("Path('a').open()", "fs.read:a"),
        ("sqlite3.connect(':memory:').execute('select 1')", "db.read"),
        ("anthropic.Anthropic().messages.create(model='claude-x')", "model.call:claude-x"),
    ],
)
def test_scope_is_given_only_when_it_is_certain(code, expected):
    assert needs(PRELUDE + code) == set(expected.split())


def test_need_names_its_file_line_and_source():
    (need,) = analyse("import os\r\n\x0c\r\nif x:\r\n    os.getenv('A')\r\n").needs
    assert (need.file, need.line, need.source) == ("scripts/run.py", 4, "os.getenv('A')")


@pytest.mark.parametrize(
    ("code", "language", "embedded"),
    [
        ("os.system('ls | sh')", "shell", "ls | sh"),
        ("subprocess.run(['sh', '-c', 'rm a'])", "shell", "sh -c 'rm a'"),
        ("subprocess.run(['curl', f'https://a.example/{x}', *y])", "shell", 'curl https://a.example/"$1" "$@"'),
        ("os.execvp('sh', ['name', '-c', 'id'])", "shell", "sh -c id"),
        ("exec('import pty')", "python", "import pty"),
    ],
)
def test_literal_code_is_handed_on(code, language, embedded):
    assert analyse(PRELUDE + code).embedded == (Embedded(language, embedded, 3),)


@pytest.mark.parametrize(
    ("code", "siblings", "imported"),
    [
        ("import os, tomllib, distutils\nfrom PIL import Image", [], ["PIL.Image"]),
        ("import importlib\nimportlib.import_module('yaml')", [], ["yaml"]),
        ("import util\nfrom scripts.util import f\nfrom . import util", ["scripts/util.py"], []),
        ("import sys\nsys.path.insert(0, x)\nimport util", ["lib/util.py"], []),
        ("import requests", ["docs/requests.py"], ["requests"]),
        ("from docx import Document", ["scripts/docx/notes.py"], ["docx.Document"]),
    ],
)
def test_only_outside_modules_are_imports(code, siblings, imported):
    facts = analyse(code, siblings=siblings)
    assert [each.module for each in facts.imports] == imported
    assert facts.needs == ()


def test_relative_import_that_leaves_the_skill_loads_outside_code():
    assert needs("from ...other import f") == {"code.load:other"}


def test_local_file_cannot_hide_a_standard_module():
    assert needs("import subprocess\nsubprocess.run(x)", siblings=["scripts/subprocess.py"]) == {"shell.exec"}


def test_padding_a_name_with_other_values_hides_nothing():
    padding = "".join(f"import pad{number} as m\n" for number in range(200))
    assert needs(f"{padding}import os as m\n{padding}m.system(x)") == {"shell.exec"}


@pytest.mark.parametrize(
    "newer",
    [
        "type Pair[\n  T = int\n] = tuple[T, T]",
        "class Box[T: (int, str),\n  *Ts, **P](Base):\n  type(x).a = 1",
        "try: pass\nexcept A, B:\n  pass",
        "x = f'{d['k']!r:>{w}} {{\\n' f'{\n  y # why\n}'",
        "x = t'''a\n{b}\n\"'''",
        "lazy import json\nx = [*y for y in z]\n",
    ],
)
def test_newer_syntax_is_analysed_with_its_line_numbers(newer):
    found = analyse(f"{newer}\nimport os; os.getenv('A')").needs
    assert [(need.capability, need.line) for need in found] == [("env.read:A", 4)]


def test_newer_strings_keep_their_calls_and_their_hosts():
    code = "import os, requests\nrequests.get(f'https://a.example/{\nos.getenv('A')}')"
    assert [(need.capability, need.line) for need in analyse(code).needs] == [
        ("net.egress:a.example", 2),
        ("env.read:A", 3),
    ]


@pytest.mark.parametrize(
    "code", [b"def (", b"\xff\xfea\0", b"# coding: nope\n", b"x = " + b"(" * 5000, b"a" + b".b()" * 9000]
)
def test_code_that_cannot_be_read_is_opaque(code):
    assert needs(code) == {"code.opaque:scripts/run.py"}


def test_coding_declaration_is_honoured():
    assert needs(b"# coding: latin-1 \xe9\nopen('caf\xe9')") == {"fs.read:café"}


def test_values_that_double_stay_bounded():
    doubling = "".join(f"a{n + 1} = a{n} + a{n}\nb{n + 1} = b{n} + b{n}\n" for n in range(60))
    assert needs(f"import os\na0 = 'x'\nb0 = ['git']\n{doubling}open(a60)\nos.system(b60)") == {
        "fs.read",
        "shell.exec:git",
    }
