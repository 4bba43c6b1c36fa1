"""TLS in front of a server. It only relays bytes, so it adds little to either side's time and keeps connections."""

import asyncio
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from support.peers import _certificate
from support.registry import Server


@contextmanager
def tls_relay(server: Server, folder: Path) -> Iterator[tuple[str, Path]]:
    """Yields an HTTPS address that leads to `server`, which may start later, and the certificate to trust."""

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(_copy(reader, requests), _copy(answers, writer))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*(files := _certificate(folder)))
    with closing(asyncio.new_event_loop()) as loop:
        listener = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
        (thread := threading.Thread(target=loop.run_forever)).start()
        try:
            yield f"https://127.0.0.1:{listener.sockets[0].getsockname()[1]}", files[0]
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            listener.close()


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
