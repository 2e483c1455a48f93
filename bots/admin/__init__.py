from bots.admin import bots, invitations, senders, signin, traffic

__all__ = ["bots", "invitations", "senders", "signin", "traffic"]
