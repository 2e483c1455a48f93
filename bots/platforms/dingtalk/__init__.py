from django.utils.translation import gettext_lazy as _

from bots.platforms.declaration import Field, Platform
from bots.platforms.values import api_url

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
        Field(
            "streaming",
            _("streaming cards"),
            default=False,
            help=_("Show an answer as it is written. Each update is one API call."),
        ),
    ],
    account="app_key",
    vouches=True,
    writes_first=True,
)
