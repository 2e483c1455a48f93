from tools.models.mcp import McpCredential, McpServer
from tools.models.stamp import ConfigurationStamp
from tools.models.web import AllowedAddress, SearchService

__all__ = ["AllowedAddress", "ConfigurationStamp", "McpCredential", "McpServer", "SearchService"]
