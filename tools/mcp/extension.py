import asyncio

from django.urls import reverse
from django.utils.translation import gettext as _

from tools.hooks import Service, hook
from tools.mcp import service
from tools.models import McpServer
from tools.status import Status


@hook
def services(role: str) -> list[Service]:
    return [_close_at_exit] if role == "worker" else []


async def _close_at_exit() -> None:
    try:
        await asyncio.Event().wait()
    finally:
        await service.close()


@hook
def statuses() -> list[Status]:
    return [
        Status(
            _("MCP server %(name)s") % {"name": server},
            ": ".join([server.get_status_display(), *server.problem.splitlines()[:1]]),
            "warning" if server.problem else "ok",
            reverse("admin:tools_mcpserver_change", args=[server.pk]),
        )
        for server in McpServer.objects.filter(enabled=True).defer("tools").order_by("name")
    ]
