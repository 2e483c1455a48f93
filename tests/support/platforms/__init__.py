"""Strict chat platforms on loopback. The contract suite runs over every one in EMULATORS."""

from tests.support.platforms.base import Shown
from tests.support.platforms.dingtalk import DingTalk
from tests.support.platforms.feishu import Feishu

EMULATORS = [
    Feishu,
    DingTalk,
]

__all__ = ["EMULATORS", "Shown"]
