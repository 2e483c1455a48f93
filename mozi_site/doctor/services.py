"""Trying everything outside Mozi, with the functions behind the admin's Test buttons."""

from collections.abc import Coroutine
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _

from agents.models import Agent, ChatModel, Provider
from agents.probe import probe
from boards import access, fleet
from boards.models import Board
from bots.connector import requests
from bots.models import Bot
from bots.models.bot import platform_bots
from tools.base import ToolError
from tools.builtin.browser.chromium import Chromium, program
from tools.mcp import service
from tools.models import McpServer
from tools.status import Status


def trials() -> list[Coroutine[Any, Any, Status]]:
    """The rows are read here, so that the trials can run on the loop, all at once."""
    providers = [_provider(provider, _model_of(provider)) for provider in Provider.objects.order_by("name")]
    return [
        *(providers or [_no_provider()]),
        *(_bot(bot) for bot in platform_bots().values() if bot.enabled),
        *(_mcp_server(server) for server in service.enabled_servers()),
        *(_board(board, access.device_of(board)) for board in Board.objects.order_by("name")),
        _browser(),
    ]


def _outcome(name: str, row: Any, problem: str, success: str) -> Status:
    link = reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])
    return Status(name, problem or success, "failed" if problem else "ok", link)


def _model_of(provider: Provider) -> ChatModel | None:
    models = provider.chat_models.order_by("pk")
    return models.filter(pk__in=Agent.objects.values("model")).first() or models.first()


async def _no_provider() -> Status:
    return Status(_("Providers"), _("There is none, so nothing can answer. Run: mozi onboard"), "failed")


async def _provider(provider: Provider, model: ChatModel | None) -> Status:
    result = await probe(provider.endpoint, model.name if model else "")
    problem = result.problem
    if result.key_refused:
        problem += " " + _("Run: mozi config set providers.%(name)s.api_key") % {"name": provider}
    answered = _("%(model)s answered") % {"model": result.answered}
    return _outcome(_("Provider %(name)s") % {"name": provider}, provider, problem, answered)


async def _bot(bot: Bot) -> Status:
    problem = " ".join(await requests.check(bot))
    return _outcome(_("Bot %(name)s") % {"name": bot}, bot, problem, _("Works"))


async def _mcp_server(server: McpServer) -> Status:
    server = await service.check(server)
    return _outcome(_("MCP server %(name)s") % {"name": server}, server, server.problem, _("Works"))


async def _board(board: Board, device: access.Device) -> Status:
    [error] = await fleet.refresh([device])
    return _outcome(
        _("Board %(name)s") % {"name": board}, board, fleet.explain(error) if error else "", _("Works")
    )


async def _browser() -> Status:
    if not program():
        words = _("Chromium is not installed, so the browser tool is off. Install it, or set MOZI_CHROMIUM.")
        return Status(_("Browser"), words, "warning")
    try:
        return Status(_("Browser"), f"Chromium {await Chromium.check()}")
    except ToolError:
        words = _(
            "Chromium does not start. mozi logs --level error has the cause; MOZI_CHROMIUM names another."
        )
        return Status(_("Browser"), words, "failed")
