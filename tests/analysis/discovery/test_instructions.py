"""What a skill's own words make it depend on."""

import json

import pytest

from skillbound.analysis.discovery.skill import discover
from skillbound.analysis.skill import analyse_skill
from skillbound.analysis.source.reading import read_skill
from skillbound.core.base.limits import Limits
from support.trees import on_disk, skill_md


@pytest.fixture
def discovered(tmp_path):
    def run(body, others=None, **fields):
        folder = on_disk(tmp_path / "skills/demo", {"SKILL.md": skill_md(body=body, **fields)} | (others or {}))
        files = read_skill(folder, Limits()).files
        return discover(files, analyse_skill(files, Limits()), Limits(), folder)

    return run


def classes(discovery):
    return {found.id: getattr(found.dependency, "reason", "pinned") for found in discovery.found}


@pytest.mark.parametrize("layout", ["```bash\n{}\n```", "Run `{}` first.", "1. Then:\n\n   ```\n   $ {}\n   ```", "{}"])
@pytest.mark.parametrize(
    ("ecosystem", "commands"),
    [
        ("pypi", "pip install -U kit, python3 -m pip install kit>=1, uv add kit, uv pip install 'kit[all]', uvx kit"),
        ("pypi", "uv run --with kit a.py, pipx install kit, pipx run kit go, uv tool install kit, poetry add kit"),
        ("npm", "npm install kit, npm i -g kit@2, npx kit go, npx -y kit@latest, pnpm add kit, pnpm dlx kit"),
        ("npm", "yarn add kit, yarn global add kit, bun add kit, bunx kit"),
    ],
)
def test_install_or_launch_command_pins_its_package(discovered, layout, ecosystem, commands):
    for command in commands.split(", "):
        assert classes(discovered(layout.format(command))) == {f"{ecosystem}:kit": "pinned"}, command


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("```sh\npip install kit \\\n  b\n```", {"pypi:kit": "pinned", "pypi:b": "pinned"}),
        (
            "```python\n# Requires: pip install kit\nimport kit, reportlab\n```",
            {"pypi:kit": "pinned", "pypi:reportlab": "pinned"},
        ),
        ("```python\nuv pip install kit  # for S3\n```", {"pypi:kit": "pinned"}),
        ("```python\nimport pandas\nrows.to_excel(path)\n```", {"pypi:pandas": "pinned", "pypi:openpyxl": "pinned"}),
        ("```js\nrequire('docx')\n```", {"npm:docx": "pinned"}),
        ("```sh\npip install kit\npip install b  # optional\n```", {"pypi:kit": "pinned", "pypi:b": "alternative"}),
        ("## Alternatives\n`pip install kit`", {"pypi:kit": "alternative"}),
        ("Add it to your project:\n```sh\nnpm install kit\n```", {"npm:kit": "advice"}),
        (
            "`npm i -D kit`, `npm create vite`, `npx tsc`",
            dict.fromkeys(("npm:kit", "npm:create-vite", "npm:tsc"), "advice"),
        ),
        ("`npm install kit`\n```tsx\nimport kit from 'kit'\nkit()\n```", {"npm:kit": "advice"}),
        ("```dockerfile\nRUN pip install kit\n```", {"pypi:kit": "advice"}),
        ("Never run `pip install kit`.", {"pypi:kit": "advice"}),
        ("`npm i -g acme-cli`, `npx acme up`", {"npm:acme-cli": "pinned", "npm:acme": "advice"}),
        ("`pip install -i https://index.example/simple kit`", {"pypi:kit": "unavailable"}),
        ('```json\n{"command": "npx",\n "args": ["-y", "a-mcp"]}\n```', {"npm:a-mcp": "advice"}),
    ],
)
def test_package_is_named_where_the_text_shows_that_the_skill_does_not_use_it(discovered, body, expected):
    assert classes(discovered(body)) == expected


@pytest.mark.parametrize("path", ["setup.sh", "setup.md"])
def test_command_on_a_continued_line_is_found_once_at_its_own_line(discovered, path):
    steps = "".join(f"  pip install kit{number} && \\\n" for number in range(100))
    text = f"```sh\n{steps}  true\n```" if path.endswith(".md") else f"#!/bin/sh\n{steps}  true\n"
    found = discovered(f"See {path}.", {path: text}).found
    assert {each.id: each.line for each in found} == {f"pypi:kit{number}": number + 2 for number in range(100)}


@pytest.mark.parametrize(
    "body",
    [
        "Running npx without a flag prompts, and npx works offline. The npm install step is slow.",
        "`pip install <package>`, `npm install your-package`, `uv add package-name`, `pip install $NAME`",
        "```python\nimport mystery\n```",
        "`npm init -y --init-type module`",
    ],
)
def test_no_name_is_guessed(discovered, body):
    assert classes(discovered(body)) == {}


@pytest.mark.parametrize(
    ("setting", "private"), [("@acme:registry", {"npm:@acme/kit"}), ("registry", {"npm:@acme/kit", "npm:kit"})]
)
def test_package_that_the_skills_npmrc_takes_from_elsewhere_is_not_looked_up(discovered, setting, private):
    found = classes(discovered("`npm i -g @acme/kit kit docx`", {".npmrc": f"{setting} = https://npm.example\r\n"}))
    assert {member for member, reason in found.items() if reason != "pinned"} == private


def test_only_a_guide_that_the_skill_points_to_pins_its_examples(discovered):
    guides = {"guide.md": "```python\nimport pypdf\n```", "notes.md": "```python\nimport pandas\n```"}
    assert classes(discovered("Read guide.md.", guides)) == {"pypi:pypdf": "pinned", "pypi:pandas": "advice"}


@pytest.mark.parametrize(
    ("body", "is_dependency"),
    [
        ("REQUIRED SUB-SKILL: superpowers:writing-plans", True),
        ("- **REQUIRED SUB-SKILL:** Use `writing-plans` for this.", True),
        ("**REQUIRED BACKGROUND:** You MUST understand superpowers:writing-plans first.", True),
        ("2. Invoke the **writing-plans** skill to make the plan.", True),
        ("Use superpowers:writing-plans.", True),
        ("This is much like superpowers:writing-plans.", False),
        ("See the writing-plans skill for more.", False),
        ("For long plans, use the `writing-plans` skill instead.", False),
        ("## Related skills\n- Use the writing-plans skill to plan.", False),
        ("Good: `**REQUIRED SUB-SKILL:** Use superpowers:writing-plans`", False),
        ("```\nREQUIRED SUB-SKILL: superpowers:writing-plans\n```", False),
        ("REQUIRED SUB-SKILL: superpowers:absent", False),
    ],
)
def test_skill_is_a_dependency_when_it_is_called_for_by_name(discovered, body, is_dependency):
    found = discovered(body, {"../writing-plans/SKILL.md": skill_md()})
    assert [sibling.folder for sibling in found.siblings] == ["writing-plans"] * is_dependency


@pytest.mark.parametrize("as_text", [False, True])
def test_programs_and_variables_are_required(discovered, as_text):
    metadata = {"openclaw": {"requires": {"bins": ["op"], "anyBins": ["magick", "convert"], "env": ["OP_VAULT"]}}}
    body = """Set `ACME_API_KEY`. \nOptionally set `OTHER_TOKEN`.

Then:
```sh\npandoc a.md | grep x; convert a b; frobnicate it; pip install pytesseract kit; kit go\n```"""
    script = "import os, subprocess\nsubprocess.run(['soffice'])\nos.getenv('ACME_API_KEY'), os.getenv('OTHER_TOKEN')"
    stated = f"'{json.dumps(metadata)}'" if as_text else json.dumps(metadata)
    assert [found.id for found in discovered(body, {"a.py": script}, metadata=stated).required] == [
        *(f"program:{name}" for name in ("magick|convert", "op", "pandoc", "soffice", "tesseract")),
        *("variable:ACME_API_KEY", "variable:OP_VAULT"),
    ]


def test_file_name_in_an_example_is_a_placeholder(discovered):
    body = "```python\nopen('graph.pkl', 'wb'); open('~/.acme', 'w'); open('own.txt')\n```\n!`cat notes.txt`"
    assert [need.capability for need in discovered(body, {"own.txt": ""}).broad] == ["fs.write:graph.pkl"]
