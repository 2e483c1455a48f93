"""How a request is put to one target, and what to change when the target refuses it."""

import re
from dataclasses import replace
from typing import Any

from agents.wires.errors import Fault
from agents.wires.history import entries_with_images, repair
from agents.wires.presets import api_roots, quirks_of
from agents.wires.prompt import Prompt
from agents.wires.quirks import Quirks
from agents.wires.toolset import toolset_of
from agents.wires.types import Failure, Request, Target, Wire

# A complaint, the field that the request must have held for it to apply, and the flags that answer it.
_REMEDIES: list[tuple[str, str, dict[str, Any]]] = [
    ("function tools with reasoning_effort|supported in v1/responses", "messages", {"use_responses": True}),
    ("function tools with reasoning_effort", "messages", {"reasoning_with_tools": False}),
    ("must be passed back|reasoning_content is missing", "messages", {"reasoning_replay": "always"}),
    (
        "reasoning(_content|_details)?\\b.{0,60}(unsupported|not permitted)",
        "messages",
        {"reasoning_replay": "never"},
    ),
    ("missing a thought_signature", "messages", {"thought_signatures": True}),
    ("moonshot flavored json schema", "tools", {"typed_schemas": True}),
    ("max_completion_tokens", "max_tokens", {"output_cap_field": "max_completion_tokens"}),
    ("max_completion_tokens", "max_completion_tokens", {"output_cap_field": "max_tokens"}),
    ("temperature", "temperature", {"temperature": False}),
    ("stream_options", "stream_options", {"stream_usage": False}),
    ("cache_control", "messages", {"cache_markers": False}),
    ("encrypted content is not supported", "include", {"encrypted_reasoning": False}),
    (r"reasoning\.summary|reasoning summaries", "reasoning", {"reasoning_summary": False}),
    (r"thinking\.type\.enabled", "thinking", {"adaptive_thinking": True}),
    ("reasoning_effort", "reasoning_effort", {"reasoning_effort": False}),
    (r"reasoning\.effort", "reasoning", {"reasoning_effort": False}),
    ("enable_thinking", "enable_thinking", {"reasoning_effort": False}),
]
_CAP_TOO_HIGH = re.compile(
    r"integer above maximum value|max_\w*tokens.{0,60}(too large|range|> \d|less than)"
)
_BAD_REPLAY = re.compile("signature|thinking|reasoning|encrypted|different conversation|item with id")
_BAD_IMAGE = re.compile("image|vision|multi-?modal")
SAFE_OUTPUT_CAP = 4096

# What refusals have taught this process, so that each is provoked only once.
_lessons: dict[tuple[object, ...], tuple[Quirks, str]] = {}


class Plan:
    def __init__(self, target: Target, request: Request) -> None:
        self.target = target
        self.request = request
        self.body: dict[str, Any] = {}
        configured = quirks_of(target)
        self._roots = api_roots(target.endpoint.base_url, target.endpoint.wire)
        settings = (request.temperature, request.max_output_tokens, request.reasoning_effort)
        self._subject = (self._roots, target.endpoint.wire, target.model, configured, settings)
        self.quirks, self.root = _lessons.get(self._subject) or (configured, self._roots[0])
        self.replays = True
        self.moved = False  # to the other of the two roots
        self._images_from = 0 if target.vision else len(request.entries)
        self._used_remedies: set[int] = set()

    @property
    def wire(self) -> Wire:
        wire = self.target.endpoint.wire
        return "responses" if wire == "chat" and self.quirks.use_responses else wire

    @property
    def stamp(self) -> dict[str, str]:
        """A replay is valid only where all of this is the same."""
        provider = self.target.endpoint.name
        return {
            "model": self.target.model,
            "epoch": self.request.epoch,
            "provider": provider,
            "wire": self.wire,
        }

    def prompt(self) -> Prompt:
        request, quirks = self.request, self.quirks
        toolset = toolset_of(request.tools)
        stamp = self.stamp if self.replays else None
        cap = request.max_output_tokens
        return Prompt(
            model=self.target.model,
            system=request.system,
            history=repair(request.entries, toolset, quirks, stamp=stamp, images_from=self._images_from),
            toolset=toolset,
            quirks=quirks,
            temperature=request.temperature if quirks.temperature else None,
            output_cap=cap and min(cap, quirks.output_ceiling or cap),
            effort=request.reasoning_effort if quirks.reasoning_effort else "",
        )

    def remember(self) -> None:
        _lessons[self._subject] = (self.quirks, self.root)

    def amend(self, fault: Fault, kind: Failure) -> bool:
        """Changes the plan to meet a refusal, if there is a way. No change is made twice."""
        refused = kind is Failure.REJECTED
        if refused and self._lower_cap(fault):
            return True
        if (refused or kind is Failure.NOT_FOUND) and (
            self._change_flags(fault) or self._drop_replays(fault)
        ):
            return True
        # llama.cpp refuses an image with a 500, and OpenRouter with a 404.
        blames_image = kind in (Failure.SERVER, Failure.NOT_FOUND) and _BAD_IMAGE.search(fault.words)
        if (refused or blames_image) and self._drop_images():
            return True
        return kind is Failure.NOT_FOUND and not fault.names_model and self._look_elsewhere()

    def _change_flags(self, fault: Fault) -> bool:
        for number, (complaint, field, flags) in enumerate(_REMEDIES):
            if number not in self._used_remedies and field in self.body and re.search(complaint, fault.words):
                changed = replace(self.quirks, **flags)
                if changed != self.quirks:
                    self._used_remedies.add(number)
                    self.quirks = changed
                    return True
        return False

    def _lower_cap(self, fault: Fault) -> bool:
        sent = max(
            self.body.get(name, 0) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens")
        )
        if not _CAP_TOO_HIGH.search(fault.words):
            return False
        named = map(int, re.findall(r"\b[0-9]{4,6}\b", str(fault.error.get("message"))))
        ceiling = max((number for number in named if number < sent), default=SAFE_OUTPUT_CAP)
        if ceiling >= sent or ceiling == self.quirks.output_ceiling:
            return False
        self.quirks = replace(self.quirks, output_ceiling=ceiling)
        return True

    def _drop_replays(self, fault: Fault) -> bool:
        if not self.replays or not _BAD_REPLAY.search(fault.words):
            return False
        self.replays = not any(step.replay for step in self.prompt().history.steps)
        return not self.replays

    def _drop_images(self) -> bool:
        """First all but the latest, so that one bad picture does not blind the rest of a conversation."""
        shown = [index for index in entries_with_images(self.request.entries) if index >= self._images_from]
        if shown:
            self._images_from = shown[-1] if len(shown) > 1 else len(self.request.entries)
        return bool(shown)

    def _look_elsewhere(self) -> bool:
        if self.wire != self.target.endpoint.wire:  # a gateway that has only chat completions
            self.quirks = replace(self.quirks, use_responses=False)
            return True
        if self.moved:
            return False
        self.moved = True
        self.root = self._roots[self.root == self._roots[0]]
        return True
