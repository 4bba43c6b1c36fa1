"""A skill that declares nothing, imported with real packages from PyPI and npm, and run on exactly those."""

import json
import zipfile

import pytest

from support.programs import program
from support.registry import Server, User, write_skill

FILES = {
    "skillbound.toml": None,
    "package.json": json.dumps({"dependencies": {"docx": "^9"}}),
    "scripts/blank.py": "from pypdf import PdfWriter\n\nwriter = PdfWriter()\nwriter.add_blank_page(72, 72)\n"
    "writer.write('blank.pdf')\n",
    "scripts/letter.mjs": "import { writeFileSync } from 'node:fs';\n"
    "import { Document, Packer, Paragraph } from 'docx';\n"
    "const letter = new Document({ sections: [{ children: [new Paragraph('Dear reader')] }] });\n"
    "writeFileSync('letter.docx', await Packer.toBuffer(letter));\n",
}


@pytest.mark.upstream
def test_imported_skill_runs_on_its_attested_packages(tmp_path):
    program("node")
    with Server(tmp_path / "registry") as server:
        user = User(tmp_path / "user", server, TIMEOUT=280)
        write_skill(tmp_path / "collection/office", "acme/office", files=FILES)
        user("import", tmp_path / "collection", "--namespace", "acme", "--yes")
        members = user("fetch", "acme/office", "--into", "skills", "--json").json["members"]
        assert {"pypi:pypdf", "npm:docx"} <= {member["id"] for member in members}
        user("env", "acme/office")

    user("env", "acme/office", "--", "python", "skills/office/scripts/blank.py")
    user("env", "acme/office", "--", "node", "skills/office/scripts/letter.mjs")
    assert (user.project / "blank.pdf").read_bytes().startswith(b"%PDF")
    assert b"Dear reader" in zipfile.ZipFile(user.project / "letter.docx").read("word/document.xml")
    listing = "import importlib.metadata as m; print(*sorted(d.name for d in m.distributions()))"
    assert user("env", "acme/office", "--", "python", "-c", listing).stdout.split() == ["pypdf"]
