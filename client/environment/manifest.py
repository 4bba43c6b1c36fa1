"""What an unpacked npm package says about its commands and install scripts."""

import json
import posixpath
from contextlib import suppress
from pathlib import Path
from typing import Any

from .tarball import stays_inside

_INSTALL_EVENTS = ("preinstall", "install", "postinstall")


def commands(package: Path, name: str) -> dict[str, Path]:
    """By name, the files that the package offers as commands. One that points outside it is left out."""
    manifest = _read(package)
    declared = manifest.get("bin")
    if isinstance(declared, str):
        declared = {name: declared}
    elif isinstance(declared, list):
        declared = {file: file for file in declared if isinstance(file, str)}
    elif not declared and _is_inner(folder := _table(manifest, "directories").get("bin")):
        declared = {path.name: f"{folder}/{path.name}" for path in sorted((package / str(folder)).glob("[!.]*"))}
    return {
        short: package / file
        for command, file in (declared.items() if isinstance(declared, dict) else ())
        if _is_inner(short := posixpath.basename(command.replace("\\", "/"))) and _is_inner(file)
    }


def install_scripts(package: Path) -> dict[str, str]:
    """By event, in the order that npm runs them."""
    manifest = _read(package)
    scripts = {event: text for event, text in _table(manifest, "scripts").items() if text and isinstance(text, str)}
    builds = (package / "binding.gyp").exists() and manifest.get("gypfile") is not False
    if builds and not scripts.keys() & {"preinstall", "install"}:
        scripts["install"] = "node-gyp rebuild"
    return {event: scripts[event] for event in _INSTALL_EVENTS if event in scripts}


def _read(package: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(manifest := json.loads((package / "package.json").read_bytes()), dict):
            return manifest
    return {}


def _table(manifest: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := manifest.get(key), dict) else {}


def _is_inner(path: object) -> bool:
    if not isinstance(path, str) or path.startswith("/") or posixpath.normpath(path) == ".":
        return False
    return all(stays_inside(part) for part in path.split("/"))
