from django.utils.translation import gettext_lazy as _

from bots.platforms.declaration import Field, Platform
from bots.platforms.values import api_url, streaming_cards

PLATFORM = Platform(
    id="feishu",
    label=_("Feishu or Lark"),
    adapter="bots.platforms.feishu.adapter.FeishuAdapter",
    fields=[
        Field("app_id", "App ID", required=True, variable="FEISHU_APP_ID"),
        Field("app_secret", "App Secret", required=True, secret=True, variable="FEISHU_APP_SECRET"),
        api_url("https://open.feishu.cn", _("For Lark, https://open.larksuite.com.")),
        streaming_cards(default=True),
    ],
    account="app_id",
    vouches=True,
    writes_first=True,
    order=1,
)
