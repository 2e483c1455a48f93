from bots.admin import bots, senders, traffic

__all__ = ["bots", "senders", "traffic"]
