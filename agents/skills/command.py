"""/skills."""

import asyncio

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents import prompts
from agents.markup import as_text
from agents.profile import profile_of
from agents.skills import catalog, listing
from agents.slash.registry import Command, Invocation, Response
from tools.runtime import db

MAX_LISTED = 50


def _line(report: listing.Report) -> str:
    notes = [_("Not available:"), *report.reasons] if report.reasons else []
    line = f"- **{as_text(report.name)}** ({report.origin}): {as_text(report.description[:160])}"
    return line + "".join(f"\n  - {as_text(' '.join(each))}" for each in (notes, report.warnings) if each)


async def skills(call: Invocation) -> Response:
    word, _space, focus = call.arguments.partition(" ")
    if word.lower() == "propose":
        return Response(prompt=prompts.render("propose_skill", focus=focus))
    agent = (await db(profile_of, call.conversation.agent_id)).agent
    await catalog.refresh_off_loop()
    own = await asyncio.to_thread(catalog.of_space, call.conversation.space_id)
    every = listing.by_name(catalog.merged(await db(catalog.shared), own))
    found = [skill for skill in every if catalog.is_chosen(agent, skill.name)]
    found.sort(key=lambda skill: skill.origin is not catalog.WORKSPACE)
    if call.arguments:
        found = await asyncio.to_thread(listing.search, found, call.arguments)
    lines = [
        _line(report) for report in await asyncio.to_thread(listing.reports, found[:MAX_LISTED], [agent])
    ]
    if len(found) > MAX_LISTED:
        more = _("There are %(count)d more. Send `/skills WORDS` to search.")
        lines.append("\n" + more % {"count": len(found) - MAX_LISTED})
    return Response("\n".join(lines) or _("No skill was found."))


COMMANDS = [
    Command(
        "skills", gettext_lazy("List the skills, or propose this work as one"), skills, "[words | propose]"
    )
]
