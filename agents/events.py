"""What a turn reports while it runs. These are also the frames of the socket."""

from collections.abc import Callable
from typing import Any, Literal, TypedDict


class Delta(TypedDict):
    type: Literal["delta", "reasoning"]
    text: str


class Reset(TypedDict):
    """The text of the current step is void: the step is being retried."""

    type: Literal["reset"]


class Call(TypedDict):
    type: Literal["tool_call", "approval"]
    id: str
    tool: str
    arguments: dict[str, Any]


class Result(TypedDict):
    type: Literal["tool_result"]
    id: str
    tool: str
    text: str
    is_error: bool


class Ending(TypedDict):
    type: Literal["done", "error"]
    text: str


Event = Delta | Reset | Call | Result | Ending
Emit = Callable[[Event], None]
