from agents.admin import activity, agents, budgets, people, providers

__all__ = ["activity", "agents", "budgets", "people", "providers"]
