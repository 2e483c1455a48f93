"""Listing and searching skills: for /skills, the API, the admin, the command line and the model."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agents.models import Agent
from agents.skills import catalog, eligibility
from agents.skills.folders import Found


@dataclass(frozen=True)
class Report:
    name: str
    description: str
    origin: str
    always: bool
    eligible: bool
    reasons: list[str]  # why not
    warnings: list[str]


def current(space_ids: Iterable[int] = ()) -> dict[str, Found]:
    """The shared skills as they are on disk now, with those of these spaces."""
    catalog.refresh()
    return catalog.merged(catalog.shared(), (skill for pk in space_ids for skill in catalog.of_space(pk)))


def reports(skills: Iterable[Found], agents: Sequence[Agent]) -> list[Report]:
    """A skill is eligible if one of these agents can use it."""
    places = [(eligibility.sandbox_of(agent), agent) for agent in agents or [Agent()]]

    def report(skill: Found) -> Report:
        read = skill.manifest
        reasons = min((eligibility.reasons(read, *place) for place in places), key=len)
        warnings = [str(warning) for warning in read.warnings]
        return Report(
            read.name, read.description, str(skill.origin), read.always, not reasons, reasons, warnings
        )

    return [report(skill) for skill in skills]


def by_name(skills: dict[str, Found]) -> list[Found]:
    return [skills[key] for key in sorted(skills)]


def _terms(text: str) -> set[str]:
    """Word stems, and pairs of Chinese characters."""
    text = text.casefold()
    words = {
        re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word) for word in re.findall(r"[^\W_\u3400-\u9fff]+", text)
    }
    return words | set(re.findall(r"(?=([\u3400-\u9fff]{2}))", text))


def search(skills: Iterable[Found], query: str) -> list[Found]:
    """Best first. A rare word counts for more than a common one, and a name for more than a description."""
    wanted = _terms(query[:500])
    hits = [
        (skill, wanted & _terms(f"{skill.name} {skill.manifest.keywords} {skill.manifest.description}"))
        for skill in skills
    ]
    spread = Counter(term for _skill, terms in hits for term in terms)

    def score(hit: tuple[Found, set[str]]) -> float:
        named = _terms(hit[0].name)
        return sum((1 + (term in named)) * math.log(1 + len(hits) / spread[term]) for term in hit[1])

    return [skill for skill, _terms in sorted((hit for hit in hits if hit[1]), key=score, reverse=True)]
