from django.utils.translation import gettext_lazy as _

from bots.platforms.declaration import Field, Platform
from bots.platforms.values import api_url

API_URL = "https://api.sgroup.qq.com"

PLATFORM = Platform(
    "qq",
    "QQ",
    "bots.platforms.qq.adapter.QQ",
    [
        Field("app_id", "AppID", required=True, variable="QQ_APP_ID"),
        Field("app_secret", "AppSecret", required=True, secret=True, variable="QQ_CLIENT_SECRET"),
        Field("sandbox", _("sandbox"), False, help=_("Until the bot is published."), variable="QQ_SANDBOX"),
        Field("markdown", _("Markdown and buttons"), True, help=_("Where QQ refuses them, text is sent.")),
        Field("guilds", _("guilds"), True, help=_("Switch it off if the bot has no permission for guilds.")),
        api_url(API_URL),
    ],
    account="app_id",
    order=3,
)
