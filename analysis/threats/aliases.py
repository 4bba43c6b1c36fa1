"""Spells out what a Python script imports under another name, so that `r.post(` reads as `requests.post(`."""

from itertools import pairwise
from string import ascii_letters, digits

_MODULES = frozenset({"os", "requests", "httpx", "socket", "subprocess", "base64", "shutil", "pty", "pickle"})
_MOST = 16
_IN_A_NAME = frozenset(ascii_letters + digits + "_")
_BEFORE_ANOTHER_NAME = _IN_A_NAME | set(".\"'/-")


def spelled_out(script: str) -> str:
    for alias, meant in list(_aliases(script).items())[:_MOST]:
        parts = script.split(alias)
        joined = [parts[0]]
        for before, after in pairwise(parts):
            is_use = after[:1] in ".([" or (meant == "os.environ" and after[:1] not in _IN_A_NAME)
            is_whole = before and after and before[-1] not in _BEFORE_ANOTHER_NAME
            joined += (meant if is_use and is_whole else alias, after)
        script = "".join(joined)
    return script


def _aliases(script: str) -> dict[str, str]:
    found = {}
    for line in script.split("\n"):
        source, is_import, names = line.partition("import ")
        prefix = source.strip().removeprefix("from ") + "." if source.strip() else ""
        for name in names.split(",") if is_import else ():
            words = name.strip("() \r").split()
            if len(words) in (1, 3) and all(map(str.isidentifier, words)) and len(words[0]) < 32:
                meant = prefix + words[0]
                if meant != words[-1] and meant.partition(".")[0] in _MODULES and prefix.count(".") < 2:
                    found[words[-1]] = meant
    return found
