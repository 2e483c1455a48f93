from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Router, Schema
from ninja.pagination import paginate

from agents.api.auth import caller
from agents.errors import Refused
from agents.models import Agent, Space
from agents.profile import profile_of
from agents.skills import listing

router = Router(tags=["skills"])


class SkillOut(Schema):
    name: str
    description: str
    origin: str
    always: bool
    eligible: bool
    reasons: list[str]
    warnings: list[str]


@router.get("/skills", response=list[SkillOut])
@paginate
def list_skills(request: HttpRequest, agent: str = "", q: str = "") -> list[listing.Report]:
    """The shared skills and the caller's own. One is eligible if `agent`, or any of the caller's agents, can use it."""
    person = caller(request)
    agents = [
        each
        for each in Agent.objects.all()
        if agent in ("", each.name) and profile_of(each.pk).admits(person)
    ]
    if agent and not agents:
        raise Refused(_("There is no such agent."), 404)
    skills = listing.current(
        Space.objects.filter(person=person, agent__in=agents).values_list("pk", flat=True)
    )
    return listing.reports(listing.search(skills.values(), q) if q else listing.by_name(skills), agents)
