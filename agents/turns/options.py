from typing import Any, TypedDict


class Options(TypedDict, total=False):
    """What the origin of a turn asks for. A feature may keep keys of its own here too."""

    model: str  # one of the agent's models, as provider/id
    max_steps: int
    deadline: float  # seconds since the epoch
    time_limit: float  # seconds for each stretch of work: waiting and downtime do not use it up
    purpose: str  # what its model calls are booked as
    unattended: bool  # nobody can be asked, so whatever needs approval is declined
    background: bool  # a subagent's turn that the root conversation is not waiting for
    approved_tools: list[str]  # approved in advance by the requester
    withheld_tools: list[str]  # patterns of tools that this turn may not call
    instructions: str  # added to the system prompt
    client_tools: list[dict[str, Any]]  # schemas of tools that the caller runs itself
    temperature: float
    max_output_tokens: int
