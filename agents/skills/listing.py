"""Listing and searching skills: for /skills, the API, the admin, the command line and the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agents import keywords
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


def search(skills: Iterable[Found], query: str) -> list[Found]:
    return keywords.search(
        skills, query, lambda skill: f"{skill.manifest.keywords} {skill.manifest.description}"
    )
