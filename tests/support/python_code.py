"""Spellings of capabilities in Python, and small wheels to hold them."""

import tomllib
import zipfile
from pathlib import Path

_SPELLINGS = tomllib.loads(Path(__file__).with_name("python_spellings.toml").read_text(encoding="utf-8"))
GAINS = [(capability, code) for capability, codes in _SPELLINGS["gains"].items() for code in codes]
HARMLESS = _SPELLINGS["harmless"]


def write_wheel(folder, name, files, headers=""):
    path = folder / f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{name}-1.0.dist-info/METADATA", f"Name: {name}\nVersion: 1.0\n{headers}\nText")
        for file, content in files.items() if isinstance(files, dict) else files:
            archive.writestr(file, content)
    return str(path)
