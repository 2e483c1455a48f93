"""The platforms. Each row is declared by its own subpackage."""

from django_stubs_ext import StrOrPromise

from bots.platforms import dingtalk, email, feishu, qq, wecom, wecom_app, whatsapp

WEBCHAT = "webchat"

PLATFORMS = {
    platform.id: platform
    for platform in (
        feishu.PLATFORM,
        dingtalk.PLATFORM,
        qq.PLATFORM,
        wecom.PLATFORM,
        wecom_app.PLATFORM,
        email.PLATFORM,
        whatsapp.PLATFORM,
    )
}


def platform_choices() -> list[tuple[str, StrOrPromise]]:
    return [(WEBCHAT, "WebChat"), *((platform.id, platform.label) for platform in PLATFORMS.values())]
