"""Content-addressed blobs on disk."""

import hashlib
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..core.codec import DIGEST, sha256
from ..core.errors import Indeterminate

_CHUNK = 1 << 20


class Blobs:
    """A blob is on stable storage before its digest is returned, so a committed row never names a missing one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._incoming = folder / "incoming"
        self._incoming.mkdir(parents=True, exist_ok=True)

    def has(self, digest: str) -> bool:
        return self._path(digest).is_file()

    def put(self, data: bytes) -> str:
        return digest if self.has(digest := sha256(data)) else self.put_stream(io.BytesIO(data))

    def put_file(self, path: Path) -> str:
        with path.open("rb") as stream:
            return self.put_stream(stream)

    def put_stream(self, stream: IO[bytes]) -> str:
        try:
            with tempfile.TemporaryDirectory(dir=self._incoming) as scratch:
                hasher, partial = hashlib.sha256(), Path(scratch, "blob")
                with partial.open("wb") as file:
                    while chunk := stream.read(_CHUNK):
                        hasher.update(chunk)
                        file.write(chunk)
                    file.flush()
                    os.fsync(file.fileno())
                path = self._path(digest := f"sha256:{hasher.hexdigest()}")
                if not path.parent.is_dir():
                    path.parent.mkdir(exist_ok=True)
                    _sync(self._folder)
                partial.replace(path)
                _sync(path.parent)
        except OSError as error:
            raise Indeterminate(f"The registry could not store a file: {error.strerror}.") from error
        return digest

    def get(self, digest: str) -> bytes:
        with self.open(digest) as stream:
            return stream.read()

    def open(self, digest: str) -> IO[bytes]:
        with self.local(digest) as path:
            return path.open("rb")

    @contextmanager
    def local(self, digest: str) -> Iterator[Path]:
        if not self.has(digest):
            raise Indeterminate(f"The registry's copy of {digest} is missing; its operator must restore it.")
        yield self._path(digest)

    def _path(self, digest: str) -> Path:
        if not DIGEST.fullmatch(digest):
            raise ValueError(f"not a digest: {digest!r}")
        return self._folder / digest[7:9] / digest[9:]


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
