"""What goes into a model call and what comes out, whichever wire carries it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from agents.transcript import Entry

Wire = Literal["chat", "responses", "anthropic"]


@dataclass(frozen=True)
class Endpoint:
    """A provider, as the admin configured it."""

    name: str
    preset: str
    wire: Wire
    base_url: str
    api_key: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: Mapping[str, Any] = field(default_factory=dict)
    quirks: Mapping[str, Any] = field(default_factory=dict)  # the admin's changes to the preset's flags

    @property
    def clean_key(self) -> str:
        """Without the spaces and invisible characters that come along when a key is pasted."""
        return "".join(filter(str.isprintable, self.api_key)).replace(" ", "")


@dataclass(frozen=True)
class Target:
    """One model of a provider."""

    endpoint: Endpoint
    model: str
    context_window: int = 128_000
    vision: bool = True
    # Held for the length of a call, where the provider limits how many there may be.
    seat: Callable[[], AbstractAsyncContextManager[object]] = field(default=nullcontext, compare=False)

    @property
    def label(self) -> str:
        return f"{self.endpoint.name}/{self.model}"


@dataclass(slots=True)
class Request:
    system: str
    entries: Sequence[Entry]
    tools: Sequence[Mapping[str, Any]] = ()  # each has a name, a description and JSON Schema parameters
    temperature: float | None = None
    max_output_tokens: int | None = None
    reasoning_effort: str = ""
    epoch: str = ""  # changes whenever the system prompt, the tools or earlier history do


@dataclass(slots=True)
class Usage:
    input_tokens: int = 0  # the whole prompt, cached parts included
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(slots=True)
class Reply:
    entry: Entry
    target: Target
    usage: Usage
    truncated: bool = False  # the output cap cut the answer short
    first_token_ms: int = 0
    total_ms: int = 0


class Failure(StrEnum):
    KEY = "key"
    BALANCE = "balance"
    THROTTLED = "throttled"
    UNREACHABLE = "unreachable"
    SERVER = "server"  # a 5xx, an overload, or a stream that broke off
    NOT_FOUND = "not_found"  # no such model, or no API at that address
    OVERFLOW = "overflow"
    FILTERED = "filtered"
    REJECTED = "rejected"  # any other refusal of the request
    EMPTY = "empty"


class ModelError(Exception):
    def __init__(self, kind: Failure, source: str, detail: str, retry_after: float | None = None) -> None:
        super().__init__(f"{source}: {kind}: {detail}")
        self.kind = kind
        self.source = source  # the provider, or provider/model
        self.detail = detail  # the provider's own words, short and free of secrets
        self.retry_after = retry_after
