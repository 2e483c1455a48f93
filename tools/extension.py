import asyncio
import logging
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from tools.apply import Section
from tools.base import Tool
from tools.builtin import basics, edits, files, shell, web
from tools.builtin.browser.chromium import chromium
from tools.builtin.browser.tool import browser
from tools.hooks import Service, hook
from tools.net import sections
from tools.sandbox.bubblewrap import end_orphans, sandbox_problem
from tools.status import Status


@hook
def tools() -> list[Tool]:
    return [
        *(files.read_file, files.list_directory, files.glob, files.grep, files.send_file),
        *(edits.write_file, edits.edit_file, edits.delete_file, edits.apply_patch),
        *(shell.bash, shell.process),
        *(web.web_fetch, web.web_search, web.weather, web.image_analyze, browser),
        *(basics.calculator, basics.current_time, basics.delay),
    ]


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
