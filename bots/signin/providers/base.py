from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import requests
from django.core.cache import cache
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from agents.errors import Refused
from bots.models import SignInMethod
from bots.signin.attempt import Attempt, Member

SECONDS = 10
Json = dict[str, Any]


class Provider(ABC):
    """Every method raises Refused, with words that the person or the admin can act on."""

    def __init__(self, method: SignInMethod) -> None:
        self.method = method

    @abstractmethod
    def login_url(self, attempt: Attempt) -> str: ...

    @abstractmethod
    def identify(self, attempt: Attempt, code: str) -> Member:
        """Spend the code, and refuse anyone outside the tenant."""

    @abstractmethod
    def check(self) -> None:
        """Try as much as can be tried with nobody signing in."""

    def outsider(self) -> Refused:
        return Refused(
            _("That %(service)s account is not in this company.") % {"service": self.method.title}, 403
        )

    def failure(self, reason: object) -> Refused:
        words = {"service": self.method.title, "reason": str(reason)[:300]}
        return Refused(_("%(service)s did not accept the request: %(reason)s") % words, 502)

    def unreachable(self, url: str, error: Exception) -> Refused:
        # Not the error's text: it quotes the address, where WeCom and DingTalk put secrets.
        words = {"host": urlsplit(url).netloc, "reason": type(error).__name__}
        return Refused(_("There was no usable answer from %(host)s (%(reason)s).") % words, 502)

    def fetch(self, verb: str, url: str, **options: Any) -> Json:
        try:
            return dict(requests.request(verb, url, timeout=SECONDS, allow_redirects=False, **options).json())
        except (requests.RequestException, TypeError, ValueError) as error:
            raise self.unreachable(url, error) from None

    def field(self, answer: Json, name: str) -> Any:
        if not answer.get(name):
            said = ("code", "errcode", "error_description", "msg", "errmsg", "message")
            raise self.failure(" ".join(str(answer[key]) for key in said if answer.get(key)) or f"no {name}")
        return answer[name]

    def as_app(self, get_token: Callable[[], str], call: Callable[[str], Json]) -> Json:
        """Call DingTalk or WeCom with the app's token. Both limit how often a token may be asked for."""
        method = self.method
        key = salted_hmac(
            "mozi.signin", f"{method.url} {method.client_id} {method.client_secret}"
        ).hexdigest()
        if (token := cache.get(key)) and (answer := call(token)).get("errcode") not in (88, 40014, 42001):
            return answer
        cache.set(key, token := get_token(), 3600)
        return call(token)


def with_query(url: str, **query: str) -> str:
    return f"{url}?{urlencode(query, quote_via=quote)}"
