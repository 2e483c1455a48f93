from agents.admin import activity, agents, budgets, mcp, people, plugins, providers

__all__ = ["activity", "agents", "budgets", "mcp", "people", "plugins", "providers"]
