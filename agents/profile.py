"""An agent made ready to run: built once per configuration, and the same for everyone."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from django.db.models import Q

from agents import prompts
from agents.gate.rules import Rules
from agents.models import Agent, Budget, ChatModel, Person
from agents.usage import seats
from agents.wires.types import Target
from tools import configuration
from tools.base import Tool
from tools.hooks import collect, manager

_MAX_OFFERS = 256


@dataclass(frozen=True)
class Offer:
    """The tool schemas of a request, and a digest of all that comes before its history."""

    schemas: list[dict[str, Any]]
    digest: str


@dataclass(frozen=True)
class Profile:
    agent: Agent
    models: dict[str, ChatModel]  # by label: the main model, then the fallbacks
    targets: list[Target]
    system: str
    tools: dict[str, Tool]
    private_tools: frozenset[str]  # denied ones too: their approvals are still on record
    rules: Rules
    group_ids: frozenset[int]
    people_ids: frozenset[int]
    has_budgets: bool
    _offers: dict[frozenset[str], Offer] = field(default_factory=dict)

    def admits(self, person: Person) -> bool:
        invited = person.is_superuser or person.pk in self.people_ids
        return person.is_active and (invited or not self.group_ids or bool(self.group_ids & person.group_ids))

    def targets_from(self, label: str) -> list[Target]:
        """The agent's models, with the chosen one first."""
        return sorted(self.targets, key=lambda target: target.label != label) if label else self.targets

    def offer(self, loaded: Iterable[str] = ()) -> Offer:
        names = frozenset(loaded)
        if names not in self._offers:
            if len(self._offers) >= _MAX_OFFERS:
                self._offers.clear()
            schemas = [tool.schema for tool in self.tools.values() if tool.everyday or tool.name in names]
            digest = hashlib.sha256(json.dumps([self.system, schemas]).encode()).hexdigest()[:16]
            self._offers[names] = Offer(schemas, digest)
        return self._offers[names]


def _target(model: ChatModel) -> Target:
    limited = model.provider.max_calls
    return replace(model.target, seat=partial(seats.seat, model.provider_id)) if limited else model.target


@configuration.cached
def profile_of(agent_id: int) -> Profile:
    manager.hook.reconfigure()
    agent = Agent.objects.select_related("model__provider").get(pk=agent_id)
    fallbacks = [fallback.model for fallback in agent.fallbacks.select_related("model__provider")]
    models = {str(model): model for model in (agent.model, *fallbacks)}
    rules = Rules.of(agent)
    tools: dict[str, Tool] = {}
    installed = list(collect("tools", agent_id=agent_id))
    for tool in installed:
        if not rules.denies_everyone(tool.name):
            tools.setdefault(tool.name, tool)  # a plugin cannot take over a built-in tool's name
    return Profile(
        agent=agent,
        models=models,
        targets=[_target(model) for model in models.values()],
        system=prompts.render("system", agent=agent, sections=collect("prompt_sections", agent=agent)),
        tools=dict(sorted(tools.items())),
        private_tools=frozenset(tool.name for tool in installed if tool.private),
        rules=rules,
        has_budgets=Budget.objects.filter(Q(agent=agent) | Q(agent=None)).exists(),
        group_ids=frozenset(agent.groups.values_list("pk", flat=True)),
        people_ids=frozenset(agent.people.values_list("pk", flat=True)),
    )
