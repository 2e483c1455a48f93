"""MCP for the rest of Mozi: tools made from the rows, and the checks that keep the rows true."""

import asyncio
import functools
from importlib import import_module
from typing import Any

from django.utils import timezone

from tools import configuration, runtime
from tools.base import Context, Output, Risk, Tool, ToolError
from tools.mcp import status
from tools.models import McpServer
from tools.runtime import db
lazy from tools.mcp import client, connections, results

Status = McpServer.Status

_sdk_loaded = False


async def _load_sdk() -> None:
    """The mcp package is slow to import, so the modules that need it are loaded at first use, off the loop."""
    global _sdk_loaded
    if not _sdk_loaded:
        await asyncio.to_thread(import_module, "tools.mcp.client")
        _sdk_loaded = True


@configuration.cached
def enabled_servers() -> list[McpServer]:
    """Their status may be out of date: it changes without ending the caches."""
    return list(McpServer.objects.filter(enabled=True).order_by("name"))


def tool_of(server: McpServer, listed: dict[str, Any]) -> Tool:
    read_only = server.trust_read_only and listed["read_only"]
    return Tool(
        name=server.tool_name(listed["name"]),
        description=listed["description"],
        parameters=listed["parameters"],
        run=functools.partial(_run, server.pk, listed),
        risk=Risk.LOW if read_only else Risk.MEDIUM,
        read_only=read_only,
        stays_in_worker=not server.shared,  # its session may remember something, such as an open page
        timeout=server.timeout + 60,  # connecting and saving files come on top of the call
    )


async def _run(server_id: int, listed: dict[str, Any], context: Context, arguments: dict[str, Any]) -> Output:
    server = await db(McpServer.objects.filter(pk=server_id, enabled=True).defer("tools").first)
    if server is None:
        raise ToolError("An admin has switched this MCP server off.")
    if server.status == Status.SIGN_IN:
        raise ToolError(f"The call was not made: an admin has to sign in to the MCP server {server}.")
    if server.status == Status.DOWN:
        raise ToolError(
            f"The call was not made: the MCP server {server} is down. Mozi keeps trying to reach it."
        )
    await _load_sdk()

    return await results.as_output(context, await client.call(server, context.space_id, listed, arguments))


async def check(server: McpServer) -> McpServer:
    """Reach the server now, and return its row as that leaves it."""
    await _load_sdk()

    await client.check(server)
    return await db(McpServer.objects.filter(pk=server.pk).first) or server


def sweep() -> None:
    """Start the checks that are due, and close the connections that no longer match their rows."""
    if not (_sdk_loaded or enabled_servers()):
        return
    rows = list(McpServer.objects.filter(enabled=True).values_list("pk", "saved_at", "next_check_at"))
    for server_id, _saved_at, next_check_at in rows:
        if next_check_at <= timezone.now() and (server := status.take_due(server_id)):
            runtime.spawn(check(server))
    if _sdk_loaded:
        runtime.call_soon(connections.retire_outdated, {pk: saved_at for pk, saved_at, _due in rows})


async def close() -> None:
    if _sdk_loaded:
        await connections.close_all()
