"""One class for each kind of sign-in method, imported when someone first signs in."""

from typing import TYPE_CHECKING

from django.utils.module_loading import import_string

from bots.models import SignInMethod

if TYPE_CHECKING:
    from bots.signin.providers.base import Provider

_CLASSES = {"feishu": "Feishu", "dingtalk": "DingTalk", "wecom": "WeCom", "oidc": "OpenIDConnect"}


def provider_of(method: SignInMethod) -> "Provider":
    provider: Provider = import_string(f"{__name__}.{method.kind}.{_CLASSES[method.kind]}")(method)
    return provider
