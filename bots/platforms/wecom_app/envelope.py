"""The callback's signature and encryption. wechatpy checks no timestamp, and parses before it verifies."""

import hmac
import re
import secrets
import struct
import time
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from django.http import HttpRequest
from django.utils.translation import gettext as _
from wechatpy.enterprise.crypto import PrpCrypto, WeChatCrypto
from wechatpy.exceptions import WeChatException
from wechatpy.utils import WeChatSigner

from bots.platforms.errors import Permanent

FRESH_SECONDS = 300
_CIPHERTEXT = re.compile(rb"<Encrypt>\s*(?:<!\[CDATA\[)?([A-Za-z0-9+/=]+)")


class Envelope:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        if not re.fullmatch("[A-Za-z0-9+/]{43}", settings["encoding_aes_key"]):
            raise Permanent(_("The EncodingAESKey must be 43 letters and digits."))
        self._crypto = WeChatCrypto(settings["token"], settings["encoding_aes_key"], settings["corp_id"])

    def open(self, request: HttpRequest) -> str:
        found = _CIPHERTEXT.search(request.body)
        # Some proxies turn the + of a query into a space.
        ciphertext = found[1].decode() if found else request.GET.get("echostr", "").replace(" ", "+")
        timestamp, signer = request.GET.get("timestamp", ""), WeChatSigner()
        signer.add_data(self._crypto.token, timestamp, request.GET.get("nonce", ""), ciphertext)
        if not hmac.compare_digest(signer.signature.encode(), request.GET.get("msg_signature", "").encode()):
            raise Permanent("its signature does not match the Token")
        if not (
            timestamp.isdecimal()
            and len(timestamp) < 20
            and abs(time.time() - int(timestamp)) < FRESH_SECONDS
        ):
            raise Permanent("it is stale, or this machine's clock is wrong")
        try:
            return str(PrpCrypto(self._crypto.key).decrypt(ciphertext, self._crypto.corp_id))
        except WeChatException, ValueError, IndexError, struct.error:
            raise Permanent("it does not match the EncodingAESKey and the company ID") from None

    def button_update(self, user_id: str, text: str) -> str:
        """The answer to a click, which puts these words in place of the card's buttons."""
        reply = Element("xml")
        fields = {
            "ToUserName": user_id,
            "FromUserName": self._crypto.corp_id,
            "CreateTime": str(int(time.time())),
        }
        for name, value in (fields | {"MsgType": "update_button"}).items():
            SubElement(reply, name).text = value
        SubElement(SubElement(reply, "Button"), "ReplaceName").text = text
        return str(self._crypto.encrypt_message(tostring(reply, "unicode"), secrets.token_hex(8)))
