from bots.signin.attempt import Attempt, Member
from bots.signin.providers.base import Provider, with_query

_NOT_IN_DIRECTORY = 60121
_EMPLOYEE = 0  # 1 is an external contact


class DingTalk(Provider):
    def _host(self, name: str) -> str:
        return (self.method.url or "https://api.dingtalk.com").replace("//api.", f"//{name}.", 1)

    def login_url(self, attempt: Attempt) -> str:
        return with_query(
            f"{self._host('login')}/oauth2/auth",
            client_id=self.method.client_id,
            response_type="code",
            scope="openid corpid",
            corpId=self.method.tenant,
            prompt="consent",
            redirect_uri=attempt.redirect_uri,
            state=attempt.state,
        )

    def identify(self, attempt: Attempt, code: str) -> Member:
        api = f"{self._host('api')}/v1.0"
        app = {"clientId": self.method.client_id, "clientSecret": self.method.client_secret}
        grant = self.fetch(
            "POST",
            f"{api}/oauth2/userAccessToken",
            json={**app, "code": code, "grantType": "authorization_code"},
        )
        headers = {"x-acs-dingtalk-access-token": self.field(grant, "accessToken")}
        if grant.get("corpId") != self.method.tenant:
            raise self.outsider()
        user = self.fetch("GET", f"{api}/contact/users/me", headers=headers)
        # A bot knows people by their staff id, which only the company's directory has.
        lookup, wanted = (
            f"{self._host('oapi')}/topapi/user/getbyunionid",
            {"unionid": self.field(user, "unionId")},
        )
        found = self.as_app(
            self._app_token,
            lambda token: self.fetch("POST", lookup, params={"access_token": token}, json=wanted),
        )
        if (
            found.get("errcode") == _NOT_IN_DIRECTORY
            or self.field(found, "result").get("contact_type") != _EMPLOYEE
        ):
            raise self.outsider()
        return Member(
            self.method.platform,
            self.method.tenant,
            self.field(found["result"], "userid"),
            user.get("nick") or "",
        )

    def check(self) -> None:
        self._app_token()

    def _app_token(self) -> str:
        app = {"appKey": self.method.client_id, "appSecret": self.method.client_secret}
        answer = self.fetch("POST", f"{self._host('api')}/v1.0/oauth2/accessToken", json=app)
        return str(self.field(answer, "accessToken"))
