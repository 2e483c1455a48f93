from bots.signin.attempt import Attempt, Member
from bots.signin.providers.base import Json, Provider, with_query


class WeCom(Provider):
    @property
    def _api(self) -> str:
        return self.method.url or "https://qyapi.weixin.qq.com"

    def login_url(self, attempt: Attempt) -> str:
        return with_query(
            f"{self._api.replace('//qyapi.', '//login.work.', 1)}/wwlogin/sso/login",
            login_type="CorpApp",
            appid=self.method.client_id,
            agentid=self.method.agent_id,
            redirect_uri=attempt.redirect_uri,
            state=attempt.state,
        )

    def identify(self, attempt: Attempt, code: str) -> Member:
        user = self._get("auth/getuserinfo", code=code)
        # A visitor has an openid instead, and a linked company's member is "company/user".
        if user.get("openid") or "/" in (user_id := self.field(user, "userid")):
            raise self.outsider()
        name = self._get("user/get", userid=user_id).get("name") or user_id
        return Member(self.method.platform, self.method.client_id, user_id, name)

    def check(self) -> None:
        self.field(self._get("agent/get", agentid=self.method.agent_id), "agentid")

    def _get(self, path: str, **query: str) -> Json:
        url = f"{self._api}/cgi-bin/{path}"
        return self.as_app(
            self._app_token, lambda token: self.fetch("GET", url, params={"access_token": token, **query})
        )

    def _app_token(self) -> str:
        app = {"corpid": self.method.client_id, "corpsecret": self.method.client_secret}
        return str(self.field(self.fetch("GET", f"{self._api}/cgi-bin/gettoken", params=app), "access_token"))
