from functools import cached_property
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import DjangoIntegration, DjangoOAuth2App
from django.utils.translation import gettext as _
from joserfc.errors import JoseError

from bots.models.signin import EVERYONE, is_secure
from bots.signin.attempt import Attempt, Member
from bots.signin.providers.base import SECONDS, Json, Provider


class OpenIDConnect(Provider):
    @cached_property
    def _metadata(self) -> Json:
        metadata = self.fetch("GET", f"{self.method.url}/.well-known/openid-configuration")
        if str(issuer := self.field(metadata, "issuer")).rstrip("/") != self.method.url:
            raise self.failure(_("its issuer is %(issuer)s, which must be the address.") % {"issuer": issuer})
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri"):
            if not is_secure(str(self.field(metadata, name))):
                raise self.failure(_("its %(name)s does not use https.") % {"name": name})
        return metadata

    @cached_property
    def _client(self) -> Any:
        offered = self._metadata.get("token_endpoint_auth_methods_supported") or ()
        # Providers disagree about how to escape a secret in the Basic header.
        style = "client_secret_post" if "client_secret_post" in offered else "client_secret_basic"
        client = DjangoOAuth2App(
            DjangoIntegration(self.method.name),
            client_id=self.method.client_id,
            client_secret=self.method.client_secret,
            client_kwargs={
                "scope": "openid profile email",
                "code_challenge_method": "S256",
                "token_endpoint_auth_method": style,
                "default_timeout": SECONDS,
            },
        )
        client.server_metadata.update(self._metadata)
        return client

    def login_url(self, attempt: Attempt) -> str:
        proofs = {"state": attempt.state, "nonce": attempt.nonce, "code_verifier": attempt.verifier}
        return str(self._client.create_authorization_url(attempt.redirect_uri, **proofs)["url"])

    def identify(self, attempt: Attempt, code: str) -> Member:
        try:
            token = self._client.fetch_access_token(
                attempt.redirect_uri, code=code, code_verifier=attempt.verifier
            )
            self.field(token, "id_token")
            audience = {"aud": {"essential": True, "value": self.method.client_id}}
            claims = self._client.parse_id_token(token, attempt.nonce, claims_options=audience)
        except (AuthlibBaseError, JoseError) as error:
            raise self.failure(error) from None
        except (requests.RequestException, ValueError) as error:
            raise self.unreachable(self.method.url, error) from None
        if not self._is_staff(claims):
            raise self.outsider()
        name = claims.get("name") or claims.get("preferred_username") or ""
        return Member(self.method.platform, self.method.url, str(self.field(claims, "sub")), str(name))

    def _is_staff(self, claims: Json) -> bool:
        name, wanted = self.method.claim
        found = claims.get(name)
        return self.method.tenant == EVERYONE or wanted in (found if isinstance(found, list) else [found])

    def check(self) -> None:
        self.field(self.fetch("GET", self._metadata["jwks_uri"]), "keys")
