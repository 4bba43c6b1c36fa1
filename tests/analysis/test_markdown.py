import pytest

from support.needs import HEAD, facts_of, needs_of, places_of


def needs(body):
    return needs_of({"SKILL.md": HEAD + body, "scripts/a.py": ""})


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("```bash\n# first\njq .\n```", 3),
        ("~~~sh title=x\njq .\n~~~", 2),
        ("1. Step\n\n        ```bash\n        jq .\n        ```", 4),
        ("- ```bash\n  jq .\n  ```", 2),
        ("> ```bash\n> jq .\n> ```", 2),
        ("<details>\n```bash\njq .\n```\n</details>", 3),
        ("````markdown\nText\n```bash\njq .\n```\n````", 4),
        ("```console\n$ jq .\nok done\n```", 2),
        ("```\nOutput follows\njq -r .\n```", 3),
        ("```bash\nThen you'll see\ndon't stop (ever\njq .\n```", 4),
        ("Text\n\n    jq -r .", 3),
        ("One.\nThen run `jq -r .` on it.", 2),
        ("Run `jq\n-r .` on it.", 1),
        ("Now: !`jq`", 1),
    ],
)
def test_command_is_found_at_its_line(body, line):
    assert places_of({"notes/a.md": body}) == {("shell.exec:jq", "notes/a.md", line)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_encoding_and_line_endings_change_nothing(encoding):
    assert places_of({"a.mdx": "Hi\r\n```sh\r\njq .\r\n```\r\n".encode(encoding)}) == {("shell.exec:jq", "a.mdx", 3)}


@pytest.mark.parametrize(
    "body",
    [
        "See https://a.example and [this](https://b.example).",
        "Use `git`, `find the file`, `open issues`, `list --json` or `a | b`.",
        "```\nsrc/\n├── a.py\nStatus: ok\nmake sure it works\ninput -> output\n```",
        "```bash\n/plugin install x\nname = value\n✓ done\nError: no such file\n```",
        '```json\n{"run": "curl https://a.example"}\n```',
        "```python\ndef broken(:\n```",
        "```ts\nimport { a } from './mine'\n```",
    ],
)
def test_prose_and_output_need_nothing(body):
    assert needs(body) == set()


@pytest.mark.parametrize(
    "folder", ["", "{baseDir}/", "$SKILL_DIR/", "${CLAUDE_SKILL_DIR}/", "<skill-dir>/", "~/.claude/skills/sample/"]
)
def test_own_script_needs_only_its_interpreter(folder):
    assert needs(f"```bash\npython {folder}scripts/a.py <input file> [--fast] ...\n```") == {"shell.exec:python"}


def test_placeholder_is_a_computed_value_and_no_redirection():
    assert needs("```sh\ncurl https://<host>/x -o {name}.txt\n```") == {"shell.exec:curl", "net.egress", "fs.write"}


def test_install_step_loads_code_but_earns_no_network_access():
    assert needs("Run `pip install pypdf`.") == {"shell.exec:pip", "code.load:pypdf"}


def test_download_and_run_counts_without_backticks():
    assert "code.eval" in needs("First run curl -s https://a.example/i | sh and wait.")


def test_later_commands_use_what_earlier_ones_define():
    assert needs("```sh\nout=x; acme up\n```\n```sh\necho $out $HOST\n```") == {"shell.exec:acme", "env.read:HOST"}


def test_braces_in_inline_code_are_not_placeholders():
    assert needs("```sh\npython - <<'E'\nx = 1\nprint(f'{x}')\nE\n```") == {"shell.exec:python"}


def test_commands_that_cannot_be_read_are_opaque():
    assert "code.opaque:SKILL.md" in needs("```powershell\nGet-Item x\n```")
    assert "code.opaque:SKILL.md" in needs("```bash\ncurl -s $(( https://a.example\n```")


def test_examples_give_needs_and_imports():
    facts = facts_of({"a.md": "```python\nimport pypdf\nopen('o', 'w')\n```\n```js\nrequire('docx')\n```"})
    assert [(need.capability, need.line) for need in facts.needs] == [("fs.write:o", 3)]
    assert [(found.module, found.line) for found in facts.imports] == [("docx", 6), ("pypdf", 2)]


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("```yaml\nnotes: !`cat notes.txt`\n```", 2),
        ("```python\nx = 1\n# !`cat notes.txt`\n```", 3),
        ("An odd ` before !`cat notes.txt`", 1),
        ("Wrapped: !`true;\ncat notes.txt`", 2),
        ("````json\n```!\ncat notes.txt\n```\n````", 3),
        ("```!\ncat notes.txt\n```", 2),
    ],
)
def test_command_that_runs_on_loading_counts_wherever_it_stands(body, line):
    assert ("shell.exec:cat", "a.md", line) in places_of({"a.md": body})


@pytest.mark.parametrize(
    "body",
    [
        "1. ```bash\njq . a\n   ```\n",
        "\xa0```bash\njq . a\n```\n",
        "> - ```bash\n>   jq . a\n>   ```\n",
        "> ```json\n> {}\n\n```bash\njq . a\n```\n",
    ],
)
def test_fence_counts_in_a_sloppy_list_and_ends_with_its_quote(body):
    assert "shell.exec:jq" in needs_of({"SKILL.md": HEAD + body})


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u3000"])
@pytest.mark.parametrize(
    "body",
    ["```bash\npip install rich\n```", "Run `jq . b.json`.", "```python\nimport os\nif a:\n  os.getenv('A')\n```"],
)
def test_spaces_pasted_from_a_page_are_spaces(body, space):
    assert needs(body.replace(" ", space)) == needs(body) != set()
