"""What the rows remember of each server's health, for every process to see."""

import logging
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from tools import configuration
from tools.models import McpServer
from tools.redaction import redact
from tools.text import storable

log = logging.getLogger(__name__)

CHECK_SECONDS = 3600
MAX_BACKOFF_SECONDS = 300
START_SECONDS = 120  # for a check: npx or uvx may have to download the server first


@transaction.atomic
def record_up(server: McpServer, tools: list[dict[str, Any]]) -> None:
    changed = _unchanged(server).exclude(tools=tools).update(tools=tools)
    _record(server, CHECK_SECONDS, status=McpServer.Status.UP, problem="", failures=0)
    if changed:
        configuration.changed()


def record_down(server: McpServer, problem: str, *, needs_sign_in: bool) -> None:
    """Its tools stay listed, so that the model is told why they do not work and its prompt stays cached."""
    problem = storable(redact(problem))[-2000:]
    if not server.failures:
        log.warning("The MCP server %s cannot be used: %s", server, problem)
    _record(
        server,
        min(2 ** min(server.failures + 1, 20), MAX_BACKOFF_SECONDS),
        status=McpServer.Status.SIGN_IN if needs_sign_in else McpServer.Status.DOWN,
        problem=problem,
        failures=server.failures + 1,
    )


def _unchanged(server: McpServer) -> Any:
    """What was learned with settings that have since been edited is dropped."""
    return McpServer.objects.filter(pk=server.pk, saved_at=server.saved_at)


def _record(server: McpServer, seconds_to_next: float, **fields: Any) -> None:
    now = timezone.now()
    _unchanged(server).update(
        checked_at=now, next_check_at=now + timedelta(seconds=seconds_to_next), **fields
    )


def check_soon(server_id: int, seconds: float = 0) -> None:
    due = timezone.now() + timedelta(seconds=seconds)
    McpServer.objects.filter(pk=server_id, next_check_at__gt=due).update(next_check_at=due)


def take_due(server_id: int) -> McpServer | None:
    """Of several workers, one gets the check. If it dies, the check falls due again."""
    now = timezone.now()
    server = McpServer.objects.filter(pk=server_id)
    taken = server.filter(next_check_at__lte=now).update(
        next_check_at=now + timedelta(seconds=2 * START_SECONDS + 10)
    )
    return server.first() if taken else None
