"""One class for each kind of sign-in method, imported when someone first signs in."""

from django.utils.module_loading import import_string

from bots.models import SignInMethod
lazy from bots.signin.providers.base import Provider

_CLASSES = {"feishu": "Feishu", "dingtalk": "DingTalk", "wecom": "WeCom", "oidc": "OpenIDConnect"}


def provider_of(method: SignInMethod) -> Provider:
    provider: Provider = import_string(f"{__name__}.{method.kind}.{_CLASSES[method.kind]}")(method)
    return provider
