from bots.admin import bots

__all__ = ["bots"]
