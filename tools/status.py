from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Status:
    """One line of the console's health and of `mozi doctor`."""

    name: str
    text: str  # what is so and, if something is wrong, how to fix it
    level: Literal["ok", "warning", "failed"] = "ok"
    link: str = ""  # the page on which to fix it
