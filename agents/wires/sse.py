"""Server-sent events as plain JSON. The SDKs' decoders cost several times more and drop unnamed events."""

from typing import Any

import orjson

from agents.wires.jsontext import loads


class EventDecoder:
    def __init__(self) -> None:
        self.done = False
        self.streamed = False
        self._unfinished_line: list[bytes] = []
        self._unfinished_event = b""
        self._other_lines: list[bytes] = []

    @property
    def plain_body(self) -> bytes:
        """What came instead of events, from a server that ignored the request to stream."""
        return b"\n".join(self._other_lines)

    def feed(self, chunk: bytes) -> list[Any]:
        """Raises ValueError on an event that is not JSON."""
        self._unfinished_line.append(chunk)
        if b"\n" not in chunk:
            return []
        lines = b"".join(self._unfinished_line).split(b"\n")
        self._unfinished_line = [lines.pop()]
        events = []
        for line in lines:
            if line[:5] == b"data:" and not self._unfinished_event:
                try:
                    events.append(orjson.loads(line[5:]))
                    continue
                except orjson.JSONDecodeError:
                    pass
            if line or self._unfinished_event:
                events += self._unusual(line.removeprefix(b"\xef\xbb\xbf").strip())
        self.streamed = self.streamed or bool(events)
        return events

    def _unusual(self, line: bytes) -> list[Any]:
        if line.startswith(b"data:"):
            self._unfinished_event += line[5:].strip()
            if self._unfinished_event == b"[DONE]":
                self.done = self.streamed = True
                self._unfinished_event = b""
        elif not line and self._unfinished_event:
            event, self._unfinished_event = self._unfinished_event, b""
            return [loads(event)]
        elif not self.streamed and not line.startswith((b":", b"event:")):
            self._other_lines.append(line)
        return []
