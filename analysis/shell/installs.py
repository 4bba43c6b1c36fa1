"""Commands that install a package, or fetch one and run it."""

import re
import shlex
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...core.capability.needs_and_findings import Ecosystem
from .words import COMPUTED, Words, known, leading_options, matches_at, names, split_options


class Installer(NamedTuple):
    ecosystem: Ecosystem | None
    valued: frozenset[str] = frozenset()
    """Options that take a value, apart from those below."""
    package_options: frozenset[str] = frozenset()
    runs: bool = False
    """Whether the operands are a command, and not a list of packages."""
    fetches: bool = True
    """For one that runs a command: whether the command's name is itself a package."""
    manifest: str = ""
    """What it installs from when it is given no package."""


class Install(NamedTuple):
    installer: Installer
    packages: list[str]
    manifests: list[str]
    indexes: list[str]
    command: Words


class Mention(NamedTuple):
    """An install command that stands in a text."""

    start: int
    text: str
    words: Words
    install: Install
    ecosystem: Ecosystem
    requirements: list[str]

    @property
    def is_global(self) -> bool:
        return not {"-g", "--global", "global", "tool", "pipx"}.isdisjoint(self.words)

    @property
    def is_for_development(self) -> bool:
        return not {"-D", "--save-dev", "--dev", "--group"}.isdisjoint(self.words)

    @property
    def adds_to_project(self) -> bool:
        return not (self.install.installer.runs or self.is_global) and (self.ecosystem == "npm" or "add" in self.words)


_MANIFEST_OPTIONS = names("-r --requirement --requirements --with-requirements")
_INDEX_OPTIONS = names("--index-url --extra-index-url --index --default-index --find-links --registry")
_PYTHON_OPTIONS = names(
    """-c --constraint -t --target --prefix --root -p --python --python-version --platform --only-binary --no-binary
    --upgrade-strategy --trusted-host --cache-dir --timeout --retries --group --extra --optional --project --directory
    --env-file --package -d --dest --torch-backend --index-strategy --progress-bar -i -f"""
)
_NODE_OPTIONS = names("--prefix -C --dir --cwd --filter -F --workspace --tag --cache --loglevel --omit --include")
_PIP = Installer("pypi", _PYTHON_OPTIONS, names("-e --editable --with"))
_UVX = Installer("pypi", _PYTHON_OPTIONS, names("--from --spec --with -w"), runs=True)
_UV_RUN = Installer("pypi", _PYTHON_OPTIONS, names("--with -w --with-editable"), runs=True, fetches=False)
_NPM = Installer("npm", _NODE_OPTIONS, manifest="package.json")
_NPX = Installer("npm", _NODE_OPTIONS, names("-p --package"), runs=True)
_OTHER = Installer(None, names("-c --channel -n --name -o -t -v --version --features --prefix -p --source"))
_LOCAL = Installer(None, names("-n --name -p --prefix") | _NODE_OPTIONS, runs=True, fetches=False)

_COMMANDS: tuple[tuple[str, Installer], ...] = (
    ("pip install, pip download, uv pip install, uv add, uv tool install, pipx install, pipx inject", _PIP),
    ("poetry add, pdm add, rye add", _PIP),
    ("uv sync, poetry install, pdm install, pipenv install, uv pip sync", _PIP._replace(manifest="pyproject.toml")),
    ("uvx, uv tool run, pipx run", _UVX),
    ("uv run", _UV_RUN),
    ("npm install, npm i, npm add, npm ci, npm update, pnpm install, pnpm i, pnpm add, pnpm update", _NPM),
    ("yarn add, yarn install, yarn global add, bun add, bun install, bun i", _NPM),
    ("npx, pnpx, bunx, bun x, npm exec, npm x, pnpm dlx, yarn dlx", _NPX),
    ("npm create, npm init, pnpm create, yarn create, bun create", _NPX),
    ("poetry run, pdm run, pipenv run, conda run, pnpm exec, yarn exec, bundle exec", _LOCAL),
    ("brew install, brew reinstall, brew upgrade, brew tap, port install, apt install, apt-get install", _OTHER),
    ("dnf install, yum install, zypper install, apk add, snap install, flatpak install, choco install", _OTHER),
    ("winget install, scoop install, conda install, mamba install, micromamba install, gem install", _OTHER),
    ("cargo install, cargo add, go install, go get, composer require, dotnet add package, dotnet tool install", _OTHER),
    ("bundle install", _OTHER._replace(manifest="Gemfile")),
    ("apt update, apt-get update, apt upgrade, apt-get upgrade, brew update", _OTHER),
)
_INSTALLERS = {tuple(command.split()): kind for commands, kind in _COMMANDS for command in commands.split(", ")}
MANAGERS = frozenset(command[0] for command in _INSTALLERS)

_COMMA = re.compile(r",(?=[A-Za-z][^\]]*(?:\[|$))")
_VERSIONED_PIP = re.compile(r"pip[\d.]*")
_PYTHON_NAME = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:$|[\[<>=!~;]|@(?!\s*[a-z+]+:))")
_NPM_SPEC = re.compile(r"((?:@[\w.-]+/)?[a-zA-Z0-9][\w.-]*)(?:@[\w.^~<>=*|+ -]*)?")
_MENTION = re.compile(
    r"(?<![\w.-])(?:(?:pip[\d.]{0,5}|pipx|pipenv|uv|poetry|pdm|rye|p?npm|yarn|bun)[ \t]++"
    r"(?=-|(?:install|inject|i|add|pip|tool|run|x|exec|dlx|global|create|init|update|download)\s)"
    r"|(?:uvx|p?npx|bunx)[ \t])"
)
_INSTALLERS_BEGIN = ("pip", "uv", "poetry", "pdm", "rye", "npm", "npx", "pnp", "yarn", "bun")
MAY_MENTION = re.compile(r"""(?:pip(?:[\d.]{0,5}|x|env)|uvx?|poetry|pdm|rye|np[mx]|yarn|bunx?)[ \t"]""")
_COMMAND_END = re.compile(r"[`\n]|\s#|&&|\|\||[|)]|\s\d?>|[,.:;](?:\s|$)|\s\(|\s[-–—]\s|\*\*")
_PROSE = names(
    """a after again an and are as at before but by can command commands does error errors failed
    fails first for from if in inside instead into is it may must not of on once only or should so that the then to
    using via was when which will with without"""
)
_LONGEST_MENTION = 2000
_MOST_OVERLAPPING = 8
"""A command ends where this many others have begun inside it, so that no text is read more often than that."""


def read_install(words: Words) -> Install | None:
    """What a command installs, or None if it is no install command."""
    program = "pip" if _VERSIONED_PIP.fullmatch(words[0]) else words[0]
    if program not in MANAGERS:
        return None
    key: tuple[str, ...] = (program,)
    rest = words[1:]
    while key not in _INSTALLERS:
        _, rest = leading_options(rest, _NODE_OPTIONS | {"--python", "--project", "--directory", "-o"})
        if not rest or len(key) == 3:
            return None
        key, rest = (*key, rest[0]), rest[1:]
    install = _arguments(_INSTALLERS[key], rest)
    if key[-1] == "init" and any(word.startswith("--init-") for word in rest):  # it only writes package.json
        return install._replace(packages=[], command=())
    if key[-1] in ("create", "init"):
        return install._replace(packages=[_initializer(name) for name in install.packages], command=())
    return install


def _arguments(installer: Installer, words: Words) -> Install:
    install = Install(installer, [], [], [], ())
    indexes = _INDEX_OPTIONS | (names("-i -f") if installer.ecosystem == "pypi" else names(""))
    valued = installer.valued | installer.package_options | _MANIFEST_OPTIONS | indexes
    for option, value, after in split_options(words, valued):
        if option in installer.package_options or not (option or installer.runs):
            install.packages.extend(_COMMA.split(value) if option in ("--with", "-w") else [value])
            if option in ("--from", "--spec", "-p", "--package"):
                installer = installer._replace(fetches=False)
        elif option in _MANIFEST_OPTIONS:
            install.manifests.append(value)
        elif option in indexes:
            install.indexes.append(value)
        elif option in ("-m", "--module") and installer.runs:
            return install._replace(command=["python", "-m", *words[after:]])
        elif not option:
            if installer.fetches:
                install.packages.append(value)
            return install._replace(command=words[after - 1 :])
    if installer.manifest and not install.packages and not install.manifests:
        install.manifests.append(installer.manifest)
    return install


def _initializer(name: str) -> str:
    """`npm create vite` runs the package `create-vite`."""
    if not name.startswith("@"):
        return f"create-{name}"
    scope, slash, rest = name.partition("/")
    return f"{scope}/create-{rest}" if slash else "@{}/create{}{}".format(*name[1:].partition("@"))


def package_name(ecosystem: Ecosystem | None, requirement: str) -> str:
    """The package without its version. An address or a path stands for itself."""
    if ecosystem == "pypi" and (python := _PYTHON_NAME.match(requirement)):
        return python[1] if COMPUTED in python[1] else canonicalize_name(python[1])
    if ecosystem == "npm" and (node := _NPM_SPEC.fullmatch(requirement)):
        return node[1]
    return requirement


def mentions(text: str, before: int | None = None) -> Iterator[Mention]:
    """The commands that install or launch packages anywhere in a text: in a fence, a sentence or a string.

    With `before`, only those that start before that place.
    """
    reached, starts = 0, [found.start() for found in matches_at(_MENTION, text, _INSTALLERS_BEGIN)]
    for start, end in zip_longest(starts, starts[_MOST_OVERLAPPING:], fillvalue=len(text)):
        if before is not None and start >= before:
            return
        if start < reached:  # the `pip install` of `uv pip install`
            continue
        command = _COMMAND_END.split(text[start : min(end, start + _LONGEST_MENTION)], maxsplit=1)[0]
        install = read_install(words := _mentioned_words(command))
        if install and (ecosystem := install.installer.ecosystem):
            reached = start + len(" ".join(words[:3]))
            requirements = [each for package in install.packages if (each := _requirement(ecosystem, package))]
            yield Mention(start, command, words, install, ecosystem, requirements)


def _mentioned_words(command: str) -> list[str]:
    """The words of a command that may stand in a sentence or in a string of another language."""
    lexer = shlex.shlex(command.replace("\\n", " # "), posix=True)
    lexer.whitespace_split = True
    words: list[str] = []
    try:
        for word in lexer:
            if word in _PROSE:
                break
            words.append(word)
    except ValueError:  # the quote that closes the string around the command
        words.append(lexer.token.split(maxsplit=1)[0].rstrip(",") if lexer.token.strip() else "")
    return words or [""]


def _requirement(ecosystem: Ecosystem, package: str) -> str | None:
    if not known(package) or package.endswith((".txt", ".whl", ".tgz", ".gz", ".py", ".zip", ".toml", ".json")):
        return None
    if ecosystem == "npm":
        return package if _NPM_SPEC.fullmatch(package) else None
    name, _, version = package.partition("@")
    if version == "latest" or version[:1].isdigit():  # uvx's spelling
        package = name if version == "latest" else f"{name}=={version}"
    try:
        return None if Requirement(package).url else package
    except InvalidRequirement:
        return None
