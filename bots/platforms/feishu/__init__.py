from django.utils.translation import gettext_lazy as _

from bots.platforms.declaration import Field, Platform
from bots.platforms.values import api_url

PLATFORM = Platform(
    id="feishu",
    label=_("Feishu or Lark"),
    adapter="bots.platforms.feishu.adapter.FeishuAdapter",
    fields=[
        Field("app_id", "App ID", required=True, variable="FEISHU_APP_ID"),
        Field("app_secret", "App Secret", required=True, secret=True, variable="FEISHU_APP_SECRET"),
        api_url("https://open.feishu.cn", _("For Lark, https://open.larksuite.com.")),
        Field(
            "streaming",
            _("streaming cards"),
            default=True,
            help=_("Show an answer as it is written. Each update is one API call."),
        ),
    ],
    account="app_id",
    vouches=True,
    writes_first=True,
)
