"""Which of the admin's tool rules holds for a call."""

from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from django.db.models import Q

from agents.models import Agent, ToolRule

Decision = ToolRule.Decision


def _strictness(rule: ToolRule) -> tuple[int, bool]:
    return Decision.values.index(rule.decision), rule.approvers_id is not None


@dataclass(frozen=True)
class Rules:
    rules: list[ToolRule]

    @classmethod
    def of(cls, agent: Agent) -> Rules:
        return cls(list(ToolRule.objects.filter(Q(agent=agent) | Q(agent=None))))

    def find(self, tool: str, group_ids: Collection[int]) -> ToolRule | None:
        """A rule for both agent and group beats one for either, which beats a general one; then the strictest."""
        matching = [
            rule
            for rule in self.rules
            if (rule.group_id is None or rule.group_id in group_ids)
            and fnmatchcase(tool.lower(), rule.tool.lower())
        ]
        # Within one scope, a name is an exception to a pattern, and a longer pattern to a shorter one.
        matching.sort(
            key=lambda rule: (len(rule.tool.replace("*", "")), "*" not in rule.tool, _strictness(rule))
        )
        by_scope = {(rule.agent_id, rule.group_id): rule for rule in matching}
        return max(
            by_scope.values(),
            key=lambda rule: (bool(rule.agent_id) + bool(rule.group_id), _strictness(rule)),
            default=None,
        )

    def denies(self, tool: str, group_ids: Collection[int]) -> bool:
        rule = self.find(tool, group_ids)
        return rule is not None and rule.decision == Decision.DENY

    def denies_everyone(self, tool: str) -> bool:
        audiences = [[], *([rule.group_id] for rule in self.rules if rule.group_id)]
        return all(self.denies(tool, group_ids) for group_ids in audiences)
