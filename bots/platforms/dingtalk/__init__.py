from django.utils.translation import gettext_lazy as _

from bots.platforms.declaration import Field, Platform
from bots.platforms.values import api_url, streaming_cards

API_URL = "https://api.dingtalk.com"

PLATFORM = Platform(
    id="dingtalk",
    label=_("DingTalk"),
    adapter="bots.platforms.dingtalk.adapter.DingTalkAdapter",
    fields=[
        Field("app_key", "Client ID (AppKey)", required=True, variable="DINGTALK_APP_KEY"),
        Field(
            "app_secret",
            "Client Secret (AppSecret)",
            required=True,
            secret=True,
            variable="DINGTALK_APP_SECRET",
        ),
        Field(
            "robot_code",
            "RobotCode",
            help=_("Only if it differs from the Client ID."),
            variable="DINGTALK_ROBOT_CODE",
        ),
        api_url(API_URL),
        streaming_cards(default=False),
    ],
    account="app_key",
    vouches=True,
    writes_first=True,
    order=2,
)
