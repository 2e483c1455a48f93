"""Whether a skill's needs are met where its commands will run, and if not, why."""

import asyncio
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from django.utils.translation import gettext as _

from agents.models import Agent
from agents.skills import catalog
from agents.skills.manifest import Manifest, Needs
from agents.workspaces import space_workspace
from tools.sandbox import bubblewrap, mounts
from tools.workspace.base import Workspace

PROBE_SECONDS = 20
_SYSTEMS = {"macos": "darwin", "mac": "darwin", "osx": "darwin", "windows": "win32", "win": "win32"}


@dataclass(frozen=True)
class Place:
    system: str
    has_program: Callable[[str], bool]
    has_variable: Callable[[str], bool]


def sandbox_of(agent: Agent) -> Place:
    """The agent's shell sees less than the server does: fewer programs, and only the agent's own variables."""
    options = space_workspace(0, agent).sandbox
    variables = bubblewrap.environment(options)

    @cache
    def has_program(name: str) -> bool:
        found = (shutil.which(name, path=folder) for folder in variables["PATH"].split(":"))
        return any(path and (options.unconfined or mounts.is_visible(path, options)) for path in found)

    return Place(sys.platform, has_program, {*variables, "HOME"}.__contains__)


async def probe(workspace: Workspace, needs: Needs) -> Place:
    """Ask another machine, such as a connected board. The command only looks."""
    checks = ["uname -s"]
    for name in map(shlex.quote, (*needs.programs, *needs.any_program)):
        checks.append(f"command -v -- {name} >/dev/null && printf 'program %s\\n' {name}")
    for name in map(shlex.quote, needs.variables):
        checks.append(f"printenv -- {name} >/dev/null && printf 'variable %s\\n' {name}")
    process, output = await workspace.start("; ".join(checks)), b""
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            while len(output) < 2**16 and (more := await process.read()):
                output += more
    finally:
        process.kill()
    system, *lines = output.decode(errors="replace").splitlines() or [""]
    return Place(
        system.lower(), lambda name: f"program {name}" in lines, lambda name: f"variable {name}" in lines
    )


def reasons(skill: Manifest, place: Place, agent: Agent | None = None) -> list[str]:
    """Empty if the skill is eligible."""
    needs, found = skill.needs, [str(skill.problem)] if skill.problem else []
    if agent and not catalog.is_chosen(agent, skill.name):
        found.append(_("It is not enabled for this agent."))
    systems = {_SYSTEMS.get(system.lower(), system.lower()) for system in needs.systems}
    if systems and not systems & {place.system, "all", "any", "*"}:
        found.append(_("It runs only on %(names)s.") % {"names": ", ".join(needs.systems)})
    if missing := [name for name in needs.programs if not place.has_program(name)]:
        found.append(_("The shell lacks these programs: %(names)s.") % {"names": ", ".join(missing)})
    if needs.any_program and not any(map(place.has_program, needs.any_program)):
        found.append(
            _("The shell needs one of these programs: %(names)s.") % {"names": ", ".join(needs.any_program)}
        )
    if missing := [name for name in needs.variables if not place.has_variable(name)]:
        words = _("The shell lacks these variables: %(names)s. A superuser can set them on the agent.")
        found.append(words % {"names": ", ".join(missing)})
    if needs.settings:
        found.append(_("It needs settings of OpenClaw: %(names)s.") % {"names": ", ".join(needs.settings)})
    return found
