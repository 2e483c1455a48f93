"""The modules that need the mcp package. Importing it is slow, so `tools.mcp.service.sdk` does it off the loop."""

from tools.mcp import client, connections, oauth, results

__all__ = ["client", "connections", "oauth", "results"]
