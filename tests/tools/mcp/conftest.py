import pytest

from mozi_site.apply import apply
from tests.support.emulator import Call, Say
from tests.support.mcp_servers import Remote
from tests.support.waiting import eventually, free_port
from tools.models import McpServer


@pytest.fixture
def remote():
    started = []

    def start(**options):
        started.append(Remote(free_port(), **options).start())
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def add(site):
    """Applies a server, and returns its row once the worker has checked it."""

    def applied(name="wiki", **entry):
        apply({"mcp_servers": [{"name": name, **entry}]})
        return eventually(McpServer.objects.filter(name=name).exclude(status="unchecked").first, 90)

    return applied


@pytest.fixture
def call(site, li, model):
    """Has the model call an MCP tool that a rule allows, and returns the result that it is given."""
    site.allow("mcp__*")

    def made(tool, user=li, **arguments):
        model.script(Say(calls=[Call(f"mcp__{tool}", arguments)]), Say("ok"))
        user.chat().ask("go")
        return model.requests[-1].tool_results[0]

    return made
