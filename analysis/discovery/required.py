"""The system programs and variables that a skill cannot do its work without."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from ...core.capability.needs_and_findings import Need
from ...core.declaration.parse import program_names, variable_name
from ...core.declaration.tree import Files, is_instructions
from ..shell.commands import is_well_known
from ..shell.installs import MANAGERS
from ..shell.programs import BUILTINS
from ..shell.words import matches_at, names
from ..source.frontmatter import Frontmatter
from .agent_manifests import openclaw_section
from .documents import Document
from .found import Found, Package, Required, table, texts, valid
from .known import is_project_tool, programs_behind

_ANYWHERE = names(
    """awk base64 basename bash cat chmod chown cksum cmp comm cp cut date dd df diff dirname du egrep env expr fgrep
    file find fold grep gunzip gzip head hostname id kill killall less ln ls mkdir mkfifo mktemp more mv nice nl nohup
    od paste pgrep pkill printenv ps readlink realpath rev rm rmdir sed seq sh sleep sort stat stty sudo tac tail tar
    tee time timeout touch tput tr truncate uname uniq unlink wc which whoami xargs zcat py python python3 pip pip3"""
)
"""Every machine with a shell has these, or `env` brings them."""
_ONE_SYSTEM = names(
    """open xdg-open start pbcopy pbpaste xclip xsel clip wl-copy wl-paste osascript powershell pwsh cmd where taskkill
    systemctl launchctl service security sysctl shasum sha256sum md5sum md5 sips gtimeout nproc install code
    claude codex"""
)
"""A skill that calls one of these has another for the next system, so their absence says nothing."""
_LAUNCHERS = names("npm npx pnpm yarn bun uv uvx cargo go")
_SYSTEM_MANAGERS = ("brew", "apt", "dnf", "yum", "choco", "winget", "scoop")
_SYSTEM_INSTALL = re.compile(r"\b(?:brew|apt|apt-get|dnf|yum|choco|winget|scoop) install ([^\n`#&|]{1,200})")
_CREDENTIAL = re.compile(r"\b[A-Z][A-Z0-9_]{1,60}_(?:KEY|TOKEN|SECRET|PASSWORD)\b")
_ASKS = re.compile(r"\b(?:export|set|requires?|required|needs?|must)\b", re.IGNORECASE)
_OPTIONAL = re.compile(r"\boptional|\bif\b|\bnot? (?:need|requir)|\bnever\b|\bor\b", re.IGNORECASE)
_WORD = re.compile(r"[a-z][\w.+-]*\w")
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?|evals?|examples?|fixtures|templates?|assets)/|(?:^|/)test_|[._]test\.")


def read_required(
    files: Files,
    frontmatter: Frontmatter,
    documents: Mapping[str, Document],
    needs: Iterable[Need],
    packages: list[Found],
) -> list[Found]:
    """`packages` are those that were discovered, whose own commands are no system programs."""
    needs = [need for need in needs if not _TEST_FILE.search(need.file)]
    provided = {word for found in packages for word in re.split(r"[:/@]", found.id)[1:]}
    provided |= {word.removesuffix("-cli") for word in provided} | set(map(posixpath.basename, files))
    stated = list(_stated(frontmatter))
    listed = {name for found in stated for name in found.id.partition(":")[2].split("|")}
    main = documents.get(frontmatter.path)
    inferred = [
        *(each for each in _programs(needs, frontmatter, documents) if each.id.partition(":")[2] not in provided),
        *(Found(Required("program", name), f.file, f.line, remark=f"{f.id} runs it") for f, name in _wrapped(packages)),
        *(_variables(needs, main) if main else ()),
    ]
    first = {found.id: found for found in reversed(inferred) if found.id.partition(":")[2] not in listed}
    return sorted([*{found.id: found for found in stated}.values(), *first.values()], key=lambda found: found.id)


def _stated(frontmatter: Frontmatter) -> Iterator[Found]:
    """`requires`, as OpenClaw has it: under its own key in `metadata`, or nearer the top."""
    fields = frontmatter.fields
    for key, section in (
        ("metadata", openclaw_section(fields)),
        ("metadata", fields.get("metadata")),
        ("requires", fields),
    ):
        requires, at = table(section, "requires"), (frontmatter.path, frontmatter.lines.get(key, 1))
        for program in (*_listed(requires.get("bins")), "|".join(_listed(requires.get("anyBins")))):
            if name := valid(program_names, program):
                yield Found(Required("program", name), *at)
        for variable in _listed(requires.get("env")):
            if name := valid(variable_name, variable):
                yield Found(Required("variable", name), *at)


def _listed(value: object) -> list[str]:
    return value.replace(",", " ").split() if isinstance(value, str) else texts(value)


def _programs(needs: Iterable[Need], frontmatter: Frontmatter, documents: Mapping[str, Document]) -> Iterator[Found]:
    """Any that a script starts. In the instructions, where a first word may be anything, one that is known by name."""
    main = documents[frontmatter.path].markdown.text if frontmatter.path in documents else ""
    vouched = {word for found in matches_at(_SYSTEM_INSTALL, main, _SYSTEM_MANAGERS) for word in found[1].split()}
    vouched.update(_WORD.findall(str(frontmatter.fields.get("compatibility", ""))))
    for need in sorted(needs, key=lambda need: (not is_instructions(need.file), need.file, need.line)):
        name = need.capability.scope
        if need.capability.name != "shell.exec" or not valid(program_names, name) or not _is_worth_naming(name):
            continue
        if document := documents.get(need.file):
            line = document.markdown.line(need.line)
            if not is_instructions(need.file) or line.number < frontmatter.body_line or "ptional" in line.headings:
                continue
            if name in _LAUNCHERS or not (is_well_known(name) or name in vouched):
                continue
        yield Found(Required("program", name), need.file, need.line)


def _is_worth_naming(name: str) -> bool:
    if (
        name in _ANYWHERE
        or name in _ONE_SYSTEM
        or name in BUILTINS
        or name.startswith("python")
        or name.endswith(".exe")
    ):
        return False
    is_for_projects = name in MANAGERS or is_project_tool(f"pypi:{name}") or is_project_tool(f"npm:{name}")
    return name in _LAUNCHERS or not is_for_projects


def _wrapped(packages: Iterable[Found]) -> Iterator[tuple[Found, str]]:
    return (
        (found, name)
        for found in packages
        if isinstance(found.dependency, Package)
        for name in programs_behind(found.id)
    )


def _variables(needs: Collection[Need], main: Document) -> Iterator[Found]:
    """Credentials that SKILL.md asks for without condition, and that the skill's code or commands read."""
    read = {need.capability.scope for need in needs if need.capability.name == "env.read"}
    read = {name for name in read if _CREDENTIAL.fullmatch(name) and name in main.markdown.text}
    for line in main.markdown.lines_where(_CREDENTIAL.search) if read else ():
        if _ASKS.search(line.text) and not _OPTIONAL.search(f"{line.text} {line.lead} {line.headings}"):
            wanted = read.intersection(_CREDENTIAL.findall(line.text))
            yield from (Found(Required("variable", name), main.path, line.number) for name in sorted(wanted))
