"""Files that a skill's own code has a package write, as with `image.save(path)`.

The write itself is the package's need. But the sandbox goes by the skill's own grants, so a draft must hold it too.
"""

import re
from collections.abc import Iterable, Iterator

from ..core.base.text import excerpt
from ..core.capability.capabilities import Capability
from ..core.capability.needs_and_findings import Import, Need
from .texts import Texts

_SAVES = re.compile(
    r"""\.(?<!std(?:out|err)\.)(?:
      save(?:fig|z|txt|z_compressed|_pretrained|_model)? | m?im(?:write|save) | get_writer | ExcelWriter
    | to_(?:csv|excel|parquet|hdf|feather|pickle|netcdf|zarr|file) | write_(?!text|bytes)[a-z0-9]+
    | write(?=\([^()\n]{1,80},) | writeFile | toFile
    )\((?!\))""",
    re.VERBOSE,
)


def saved_through_packages(texts: Texts, imports: Iterable[Import]) -> Iterator[Need]:
    """The first such call in each file that imports a package."""
    for path in sorted({found.file for found in imports}):
        text = texts.text(path)
        for call in _SAVES.finditer(text):
            before = text[max(text.rfind("\n", 0, call.start()) + 1, call.start() - 80) : call.start()]
            if not before.lstrip().startswith(("#", "//", "*")):
                source = before + text[call.start() : call.end() + 80].partition("\n")[0]
                yield Need(Capability("fs.write"), path, text.count("\n", 0, call.start()) + 1, excerpt(source.strip()))
                break
