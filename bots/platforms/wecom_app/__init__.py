from django.utils.translation import gettext_lazy as _

from bots.platforms.declaration import Field, Platform
from bots.platforms.values import api_url

PLATFORM = Platform(
    "wecom-app",
    _("WeCom self-built app"),
    "bots.platforms.wecom_app.adapter.WeComApp",
    [
        Field("corp_id", _("company ID"), required=True, variable="WECOM_CORP_ID"),
        Field("corp_secret", "Secret", required=True, secret=True, variable="WECOM_CORP_SECRET"),
        Field("agent_id", "AgentId", 0, required=True, variable="WECOM_AGENT_ID"),
        Field("token", "Token", required=True, secret=True, variable="WECOM_TOKEN"),
        Field(
            "encoding_aes_key",
            "EncodingAESKey",
            required=True,
            secret=True,
            variable="WECOM_ENCODING_AES_KEY",
        ),
        api_url("https://qyapi.weixin.qq.com"),
    ],
    vouches=True,
    callback=True,
    order=5,
)
