"""Listing a server's tools, and calling them."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from mcp import Client, types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from tools import runtime
from tools.base import ToolError
from tools.mcp import connections, status
from tools.mcp.connections import Connection, Unreachable
from tools.models import McpServer
from tools.runtime import db
from tools.text import storable, storable_json

CONNECT_SECONDS: float = 20
MAX_TOOLS = 2000
MAX_SCHEMA_BYTES = 100_000

READ_RESOURCE = {
    "name": "read_resource",
    "description": "Read one of this server's resources. Without a uri, list them.",
    "parameters": {"type": "object", "properties": {"uri": {"type": "string"}}},
    "read_only": True,
    "reads_resources": True,
}


async def check(server: McpServer) -> Unreachable | None:
    """List the server's tools, and store them or the failure in its row."""
    async with connections.borrow(server, None, keep=False) as connection:
        try:
            client = await connection.client(status.START_SECONDS)
            async with asyncio.timeout(CONNECT_SECONDS):
                tools = await _list(client)
        except Exception as error:  # noqa: BLE001 - however it fails, that is the server's status
            connection.retire()
            return await _report(server, connection, error)
    await db(status.record_up, server, tools)
    return None


async def _report(server: McpServer, connection: Connection, error: Exception) -> Unreachable:
    failure = error if isinstance(error, Unreachable) else Unreachable(error, connection.transport.last_words)
    await db(status.record_down, server, str(failure), needs_sign_in=failure.needs_sign_in)
    return failure


async def _list(client: Client) -> list[dict[str, Any]]:
    listed: list[types.Tool] = []
    cursor = None
    while client.server_capabilities.tools:
        page = await client.list_tools(cursor=cursor)
        listed += page.tools
        if len(listed) > MAX_TOOLS:
            raise ValueError(f"It lists more than {MAX_TOOLS} tools.")
        if not (cursor := page.next_cursor):
            break
    tools = {tool.name: _described(tool) for tool in listed}
    if await _has_resources(client):
        tools.setdefault("read_resource", READ_RESOURCE)
    return sorted(tools.values(), key=lambda tool: tool["name"])


async def _has_resources(client: Client) -> bool:
    """Many servers declare the capability and have none."""
    with suppress(MCPError):
        return bool(client.server_capabilities.resources) and bool(
            (await client.list_resources()).resources
            or (await client.list_resource_templates()).resource_templates
        )
    return False


def _described(tool: types.Tool) -> dict[str, Any]:
    schema = json.dumps(tool.input_schema, ensure_ascii=False)
    if len(tool.name) > 128 or len(schema) > MAX_SCHEMA_BYTES:
        raise ValueError(
            f"The tool {tool.name[:128]} has a name over 128 characters or a schema over 100 KB."
        )
    return {
        "name": storable(tool.name),
        "description": storable(tool.description or tool.title or "")[:4000],
        "parameters": storable_json(tool.input_schema),
        "read_only": bool(tool.annotations and tool.annotations.read_only_hint),
    }


async def call(
    server: McpServer, space_id: int, tool: dict[str, Any], arguments: dict[str, Any]
) -> types.CallToolResult:
    for _attempt in range(2):
        try:
            return await _call(server, space_id, tool, arguments)
        except SessionNotFoundError as error:  # it has restarted, and turned the call away: safe to repeat
            refusal = str(error)
    raise ToolError(f"The MCP server {server} refused the call: {refusal}"[:2000])


async def _call(
    server: McpServer, space_id: int, tool: dict[str, Any], arguments: dict[str, Any]
) -> types.CallToolResult:
    async with connections.borrow(server, space_id) as connection:
        try:
            client = await connection.client(CONNECT_SECONDS)
            async with asyncio.timeout(server.timeout):
                if tool.get("reads_resources"):
                    return await _read_resource(client, arguments.get("uri"))
                return await client.call_tool(tool["name"], arguments)
        except SessionNotFoundError:
            connection.retire()
            raise
        except (Unreachable, OAuthError) as error:
            await _report(server, connection, error)
            raise ToolError(f"The MCP server {server} cannot be reached. The call was not made.") from None
        except TimeoutError, RequestTimeoutError:
            runtime.spawn(_drop_if_hung(server, space_id))
            raise ToolError(
                f"The MCP server {server} gave no answer in {server.timeout} s. The call may have taken effect."
            ) from None
        except ConnectionClosedError:
            connection.retire()
            await db(status.check_soon, server.pk)
            raise ToolError(
                f"The connection to the MCP server {server} broke. The call may have taken effect."
            ) from None
        except MCPError as error:
            await db(status.check_soon, server.pk, 30)  # its tools or its key may have changed
            raise ToolError(f"The MCP server {server} refused the call: {error}"[:2000]) from None


async def _drop_if_hung(server: McpServer, space_id: int) -> None:
    """A slow tool is no reason to lose a session. A server that answers nothing is."""
    async with connections.borrow(server, space_id, keep=False) as connection:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await _list(await connection.client(CONNECT_SECONDS))
        except Exception:  # noqa: BLE001 - the check finds and reports the cause
            connection.retire()
            await db(status.check_soon, server.pk)


async def _read_resource(client: Client, uri: Any) -> types.CallToolResult:
    if uri:
        contents = (await client.read_resource(str(uri))).contents
        return types.CallToolResult(content=[types.EmbeddedResource(resource=part) for part in contents])
    page = await client.list_resources()
    lines = [f"{resource.uri} {resource.description or resource.name}" for resource in page.resources]
    if page.next_cursor:
        lines.append("(There are more.)")
    return types.CallToolResult(
        content=[types.TextContent(text="\n".join(lines) or "It lists no resources.")]
    )
