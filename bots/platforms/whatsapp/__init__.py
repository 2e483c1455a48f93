from django.utils.translation import gettext_lazy as _

from bots.platforms.declaration import Action, Platform

PLATFORM = Platform(
    "whatsapp",
    "WhatsApp",
    "bots.platforms.whatsapp.adapter.WhatsApp",
    [],
    exclusive=True,
    actions=[
        Action("link", _("Link by QR code")),
        Action("pair", _("Link by pairing code"), asks=_("The phone's number, with its country code")),
        Action("logout", _("Log out")),
    ],
    order=7,
)
