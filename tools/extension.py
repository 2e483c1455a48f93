import asyncio
import logging
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from tools import builtin
from tools.apply import Section
from tools.base import Tool, tools_under
from tools.builtin.browser.chromium import chromium
from tools.hooks import Service, hook
from tools.net import sections
from tools.sandbox.bubblewrap import end_orphans, sandbox_problem
from tools.status import Status

_BUILT_IN = tools_under(builtin)


@hook
def tools() -> list[Tool]:
    return _BUILT_IN


@hook
def services(role: str) -> list[Service]:
    return [chromium.serve, _end_orphans] if role == "worker" else []


async def _end_orphans() -> None:
    await asyncio.to_thread(end_orphans, settings.MOZI_HOME)


@hook
def apply_sections() -> list[Section[Any]]:
    return [sections.AllowedAddresses(), sections.SearchServices()]


@hook
def prepare_installation() -> None:
    if problem := sandbox_problem():
        logging.getLogger(__name__).warning("The shell is off. %s", problem)


@hook
def statuses() -> list[Status]:
    problem = sandbox_problem()
    return [Status(_("Sandbox"), problem, "warning") if problem else Status(_("Sandbox"), _("Works"))]
