"""What a request says about skills. Shared ones are in the system prompt; a space's own follow as context."""

import asyncio
from collections.abc import Iterable, Sequence

import orjson

from agents.models import Agent
from agents.skills import catalog, eligibility
from agents.skills.folders import Found
from agents.transcript import last_context
from agents.turns.active import ActiveTurn

# With the loading tool, these stay under 16 KB. A small window gets less.
SHARED_BYTES, OWN_BYTES = 11_000, 3_500
_DESCRIPTION_LENGTHS = (1024, 300, 120)

_HEADING = "Skills. When one fits the task, call load_skill first:"
_OWN_HEADING = "This workspace's own skills. They replace any others of the same name."
_MORE = "{} more are installed: call load_skill with keywords to search them."


def _size(text: str) -> int:
    """As it is sent, with its line end."""
    return len(orjson.dumps(text))


def _summary(skill: Found, length: int) -> str:
    description = skill.manifest.description
    return f"- {skill.name}: {description[:length]}{'…' * (len(description) > length)}"


def _in_full(skill: Found) -> str:
    body = skill.manifest.body
    hint = "\n(load_skill gives its files.)" if "{baseDir}" in body or "scripts/" in body else ""
    return f"Always follow the skill {skill.name}:\n{body}{hint}\n"


def _section(skills: Iterable[Found], agent: Agent, budget: int) -> str:
    place = eligibility.sandbox_of(agent)
    usable = [skill for skill in skills if not eligibility.reasons(skill.manifest, place, agent)]
    usable.sort(
        key=lambda s: (not s.manifest.always, -s.manifest.priority, s.origin is not catalog.BUILT_IN, s.key)
    )
    whole, rest, left = [], [], budget - _size(_HEADING) - _size(_MORE) - 8
    kept_for_summaries = min(budget // 5, sum(_size(_summary(skill, 120)) for skill in usable))
    for skill in usable:
        if skill.manifest.always and _size(text := _in_full(skill)) <= left - kept_for_summaries:
            whole.append(text)
            left -= _size(text)
        else:
            rest.append(skill)
    return "\n".join([*whole, *_summaries(rest, left)]).strip()


def _summaries(skills: Sequence[Found], budget: int) -> list[str]:
    """With the longest descriptions at which all fit, or else as many as do."""
    for length in _DESCRIPTION_LENGTHS:
        lines, left = [], budget
        for skill in skills:
            if (left := left - _size(line := _summary(skill, length))) < 0:
                break
            lines.append(line)
        else:
            return [_HEADING, *lines] if lines else []
    return [_HEADING, *lines, _MORE.format(len(skills) - len(lines))]


def for_agent(agent: Agent) -> str:
    budget = min(SHARED_BYTES, agent.model.target.context_window // 3)
    return _section(catalog.shared().values(), agent, budget)


async def add_own_skills(turn: ActiveTurn) -> None:
    def section() -> str:
        budget = min(OWN_BYTES, turn.targets[0].context_window // 6)
        return _section(catalog.of_space(turn.conversation.space_id), turn.profile.agent, budget)

    listed = await asyncio.to_thread(section)
    shown = last_context(turn.entries, _OWN_HEADING)
    text = f"{_OWN_HEADING}\n{listed or 'There are none now.'}"
    if (listed or shown) and shown != text:
        turn.add_context(text)
