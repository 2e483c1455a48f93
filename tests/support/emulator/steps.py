"""The replies that a test can script."""

import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Call:
    name: str
    arguments: dict | str | None = field(default_factory=dict)  # a string is sent as it is, valid or not
    id: str = ""

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    @property
    def pieces(self):
        middle = len(self.json) // 2
        return [self.json[:middle], self.json[middle:]]


@dataclass
class Say:
    text: str = ""
    calls: Sequence[Call] = ()
    thinking: str = ""
    delay: float = 0  # between tokens
    wait: float = 0  # before the first
    hold: threading.Event | None = None  # send the first half, then wait for this
    ending: str = "stop"  # or "length", "filtered", "unfinished" (a clean close) or "dropped" (a broken one)
    input_tokens: int | None = None  # by default, a quarter of the request's bytes
    cached_tokens: int = 0

    @property
    def output_tokens(self):
        return len(tokens(self.text)) + len(tokens(self.thinking)) + len(self.calls)

    def prompt_tokens(self, request):
        return len(request.raw) // 4 if self.input_tokens is None else self.input_tokens


@dataclass
class Fail:
    status: int
    body: dict | list | str | None = None
    headers: dict | None = None


@dataclass
class Raw:
    """An exact stream, one HTTP chunk an item. A dict becomes a `data:` event; bytes are sent as they are."""

    chunks: Sequence[dict | bytes]
    content_type: str = "text/event-stream"
    delay: float = 0
    stay_open: bool = False


class Token(dict):
    """An event that carries a piece of the reply, as opposed to its framing."""


class Rejection(Exception):
    def __init__(self, message, status=400, code=None):
        self.message, self.status, self.code = message, status, code


def require(condition, message, **details):
    if not condition:
        raise Rejection(message, **details)


def tokens(text):
    return re.findall(r"\s*[!-~]+|\s*\S|\s+", text)
