from agents.admin import activity, agents, budgets, mcp, people, plugins, providers, skills

__all__ = ["activity", "agents", "budgets", "mcp", "people", "plugins", "providers", "skills"]
