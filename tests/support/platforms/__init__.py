"""Strict chat platforms on loopback. The contract suite runs over every one in EMULATORS."""

from tests.support.platforms.base import Shown
from tests.support.platforms.dingtalk import DingTalk
from tests.support.platforms.feishu import Feishu
from tests.support.platforms.mail import Mail
from tests.support.platforms.qq import QQ
from tests.support.platforms.wecom import WeCom
from tests.support.platforms.wecom_app import WeComApp
from tests.support.platforms.whatsapp import WhatsApp

EMULATORS = [
    Feishu,
    DingTalk,
    QQ,
    WeCom,
    WeComApp,
    Mail,
    WhatsApp,
]

__all__ = ["EMULATORS", "Shown"]
