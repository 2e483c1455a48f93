"""A request made ready for one target. Each wire writes its body from this."""

from dataclasses import dataclass

from agents.wires.history import History
from agents.wires.quirks import Quirks
from agents.wires.toolset import Toolset


@dataclass(slots=True)
class Prompt:
    model: str
    system: str
    history: History
    toolset: Toolset
    quirks: Quirks
    temperature: float | None
    output_cap: int | None
    effort: str
