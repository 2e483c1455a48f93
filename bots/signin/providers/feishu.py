from authlib.oauth2.rfc7636 import create_s256_code_challenge

from bots.signin.attempt import Attempt, Member
from bots.signin.providers.base import Json, Provider, with_query


class Feishu(Provider):
    @property
    def _api(self) -> str:
        return f"{self.method.url or 'https://open.feishu.cn'}/open-apis"

    def login_url(self, attempt: Attempt) -> str:
        return with_query(
            f"{self._api.replace('//open.', '//accounts.', 1)}/authen/v1/authorize",
            client_id=self.method.client_id,
            response_type="code",
            redirect_uri=attempt.redirect_uri,
            state=attempt.state,
            code_challenge=create_s256_code_challenge(attempt.verifier),
            code_challenge_method="S256",
        )

    def identify(self, attempt: Attempt, code: str) -> Member:
        grant = {
            "grant_type": "authorization_code",
            "client_id": self.method.client_id,
            "client_secret": self.method.client_secret,
            "code": code,
            "redirect_uri": attempt.redirect_uri,
            "code_verifier": attempt.verifier,
        }
        # Not /oauth/v3/token, which refuses valid PKCE: github.com/larksuite/oapi-sdk-go/issues/230
        answer = self.fetch("POST", f"{self._api}/authen/v2/oauth/token", json=grant)
        user = self._get("authen/v1/user_info", self.field(answer, "access_token"))
        tenant = self.method.tenant or self._own_tenant(self._app_token())
        if user.get("tenant_key") != tenant:
            raise self.outsider()
        return Member(self.method.platform, tenant, self.field(user, "union_id"), user.get("name") or "")

    def check(self) -> None:
        token = self._app_token()
        if not self.method.tenant:
            self._own_tenant(token)

    def _app_token(self) -> str:
        app = {"app_id": self.method.client_id, "app_secret": self.method.client_secret}
        answer = self.fetch("POST", f"{self._api}/auth/v3/tenant_access_token/internal", json=app)
        return str(self.field(answer, "tenant_access_token"))

    def _own_tenant(self, token: str) -> str:
        return str(self.field(self.field(self._get("tenant/v2/tenant/query", token), "tenant"), "tenant_key"))

    def _get(self, path: str, token: str) -> Json:
        answer = self.fetch("GET", f"{self._api}/{path}", headers={"Authorization": f"Bearer {token}"})
        return dict(self.field(answer, "data"))
