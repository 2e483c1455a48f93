"""The named ways in which a provider or a model departs from its wire."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_type_hints


@dataclass(frozen=True, slots=True)
class Quirks:
    """docs/providers.md explains each flag."""

    # Every wire
    temperature: bool = True
    reasoning_effort: bool = True
    output_ceiling: int = 0
    typed_schemas: bool = False
    stall_seconds: float = 180
    quota_is_throttle: bool = False
    answer_in_reasoning: bool = False
    # Chat completions
    use_responses: bool = False
    system_role: Literal["system", "developer"] = "system"
    output_cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    thinking_switch: Literal["reasoning_effort", "thinking", "enable_thinking", "reasoning"] = (
        "reasoning_effort"
    )
    reasoning_with_tools: bool = True
    reasoning_replay: Literal["echo", "always", "never"] = "echo"
    reasoning_split: bool = False
    thought_signatures: bool = False
    short_call_ids: bool = False
    assistant_after_tools: bool = False
    stream_usage: bool = True
    inline_markup: bool = True
    explicit_cache: bool = False
    # Responses
    reasoning_summary: bool = False
    encrypted_reasoning: bool = True
    # Anthropic messages
    anthropic_version: str = "2023-06-01"
    adaptive_thinking: bool = False
    cache_markers: bool = True
    default_output_tokens: int = 16_000


_KINDS = get_type_hints(Quirks)


def check_quirks(mapping: Mapping[str, Any]) -> None:
    if not isinstance(mapping, Mapping):
        raise ValueError('Quirks are flags with values, such as {"temperature": false}.')
    for flag, value in mapping.items():
        if flag not in _KINDS:
            raise ValueError(f"There is no flag {flag!r}. The flags are: {', '.join(sorted(_KINDS))}.")
        if wanted := _wanted_instead(_KINDS[flag], value):
            raise ValueError(f"The flag {flag!r} must be {wanted}, not {value!r}.")


def _wanted_instead(kind: Any, value: object) -> str:
    if choices := get_args(kind):
        return "" if value in choices else "one of " + ", ".join(choices)
    if kind is bool:
        return "" if isinstance(value, bool) else "true or false"
    if kind is str:
        return "" if isinstance(value, str) else "text in quotes"
    if kind is int:
        return "" if type(value) is int and value >= 0 else "a whole number"
    return "" if (type(value) is int or type(value) is float) and value > 0 else "a number above zero"
