"""Names that are one slip from a widely used package. A registry compares with the names that it holds as well."""

import posixpath
from collections.abc import Iterator
from functools import lru_cache

from ..matching import Pattern
from ..source.frontmatter import Frontmatter
from .configuration import parse_json
from .statements import Hit, Statement

_WELL_KNOWN = frozenset(
    """requests urllib3 setuptools cryptography certifi beautifulsoup4 matplotlib tensorflow scikit-learn selenium
    playwright puppeteer colorama pydantic fastapi sqlalchemy psycopg2 openpyxl pdfplumber reportlab python-dotenv
    python-dateutil opencv-python transformers langchain anthropic openai pandas pillow django pytest pyyaml numpy
    boto3 flask httpx aiohttp paramiko express lodash axios typescript webpack eslint prettier nodemon mongoose
    cross-env commander electron tailwindcss react-dom jsonwebtoken nodemailer discord.js wrangler dotenv
    @anthropic-ai @anthropic @modelcontextprotocol @openai @playwright @angular @microsoft @google-cloud @aws-sdk
    @cloudflare @supabase @vercel @stripe @solana @sentry""".split()  # noqa: SIM905
)
_DISTINCT = frozenset({"psycopg3", "pyaml", "openapi", "@openapi", "tslint", "eclint", "oxlint"})
_SHORTEST_FOR_ANY_SLIP = 7
_ARGUMENTS = Pattern(
    r"\b(?:(?:pip[3x]?|npm|pnpm|yarn|bun|uv|poetry) +(?:install|add|i|dlx)|npx|uvx|bunx) +([^;&|`#\n]+)"
)
_NAME = Pattern(r"""^["']?(@?[\w.-]*\w)""")


def misspelt_installs(statement: Statement) -> Iterator[Hit]:
    for arguments in _ARGUMENTS.all(statement.text):
        for word in arguments.split():
            if not word.startswith("-") and (name := _NAME.first(word)) and (meant := imitated(name.text)):
                yield Hit("misspelt-package", statement.line, f"installs {name.text}, not {meant}", statement.text)


def misspelt_name(frontmatter: Frontmatter) -> Iterator[Hit]:
    name = frontmatter.name[:200]
    for part in dict.fromkeys((name, *name.split("-"))):
        if meant := imitated(part):
            yield Hit("misspelt-package", frontmatter.lines.get("name", 1), f"is named {part}, not {meant}", name)


def misspelt_requirements(path: str, text: str) -> Iterator[Hit]:
    """In a requirements file or a package.json."""
    file, listed = posixpath.basename(path), None
    if file == "package.json" and isinstance(manifest := parse_json(text), dict):
        tables = (table for key, table in manifest.items() if key.endswith("ependencies") and isinstance(table, dict))
        listed = {name.partition("/")[0] for table in tables for name in table}
    elif not (file.startswith("requirements") and file.endswith(".txt")):
        return
    for number, line in enumerate(text.split("\n"), 1):
        for word in (line.strip(),) if listed is None else line.split('"'):
            name = _NAME.first(word[:200])
            if name and (listed is None or name.text in listed) and (meant := imitated(name.text)):
                yield Hit("misspelt-package", number, f"depends on {name.text}, not {meant}", line[:200])


@lru_cache(maxsize=1024)
def imitated(name: str) -> str:
    name = name.lower().replace("_", "-")
    if name in _WELL_KNOWN or name in _DISTINCT:
        return ""
    return min(
        (known for known in _WELL_KNOWN if abs(len(known) - len(name)) < 2 and _is_slip(name, known)), default=""
    )


def _is_slip(name: str, known: str) -> bool:
    """Two letters swapped or, inside a long name, one letter added, dropped or changed. Endings make real words."""
    at = next((at for at, pair in enumerate(zip(name, known, strict=False)) if pair[0] != pair[1]), None)
    if not at:
        return False
    if name[at : at + 2] == known[at : at + 2][::-1] and name[at + 2 :] == known[at + 2 :]:
        return True
    rests = ((name[at + 1 :], known[at:]), (name[at:], known[at + 1 :]), (name[at + 1 :], known[at + 1 :]))
    return len(known) >= _SHORTEST_FOR_ANY_SLIP and any(left == right != "" for left, right in rests)
