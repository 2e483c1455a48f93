from django.utils.translation import gettext_lazy as _

from bots.platforms.declaration import Field, Platform

PLATFORM = Platform(
    "wecom",
    _("WeCom AI bot"),
    "bots.platforms.wecom.adapter.WeComBot",
    [
        Field("bot_id", "Bot ID", required=True),
        Field("secret", "Secret", required=True, secret=True),
        Field(
            "api_url",
            _("API address"),
            "wss://openws.work.weixin.qq.com",
            address=True,
            schemes=("wss", "ws", "https", "http"),
        ),
    ],
    account="bot_id",
    vouches=True,
    exclusive=True,
    order=4,
)
