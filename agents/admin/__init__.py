from agents.admin import activity, agents, people, providers

__all__ = ["activity", "agents", "people", "providers"]
