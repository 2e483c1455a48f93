from bots.models.bot import ApiUse, Bot, Connection, Route
from bots.models.people import Contact, Identity, LinkCode
from bots.models.signin import Invitation, SignInMethod
from bots.models.traffic import Delivery, Inbound, Part
from bots.platforms.registry import WEBCHAT

__all__ = [
    "WEBCHAT",
    "ApiUse",
    "Bot",
    "Connection",
    "Contact",
    "Delivery",
    "Identity",
    "Inbound",
    "Invitation",
    "LinkCode",
    "Part",
    "Route",
    "SignInMethod",
]
