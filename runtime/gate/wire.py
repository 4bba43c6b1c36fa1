"""One HTTP/1.1 connection, on either side of the gate. h11 parses and frames, so no bytes pass through unread."""

import asyncio
from typing import Any

import h11

_CHUNK, LONGEST_HEAD = 2**16, 2**16


class Wire:
    def __init__(self, role: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.http = h11.Connection(role, max_incomplete_event_size=LONGEST_HEAD)
        self._reader, self._writer = reader, writer

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self._reader.read(_CHUNK))
        return event

    async def receive_all(self) -> list[object]:
        """The next event, and the rest of its message as far as that has arrived."""
        events = [await self.receive()]
        while (
            isinstance(events[-1], h11.Response | h11.Data) and (event := self.http.next_event()) is not h11.NEED_DATA
        ):
            events.append(event)
        return events

    async def send(self, *events: h11.Event) -> None:
        self._writer.write(b"".join(self.http.send(event) or b"" for event in events))
        await self._writer.drain()

    def renew(self) -> bool:
        """Readies it for another request, if both sides finished the last one and neither has closed."""
        if not (self.http.our_state is self.http.their_state is h11.DONE) or self._reader.at_eof():
            return False
        self.http.start_next_cycle()
        return not self._writer.is_closing()

    def close(self) -> None:
        self._writer.close()
