"""Strict sign-in services on loopback. Feishu and DingTalk extend the chat emulators, so one app does both."""

import base64
import hashlib
import re
import time
from functools import cache

from aiohttp import web
from joserfc import jwt
from joserfc.jwk import RSAKey
from yarl import URL

from tests.support.platforms.base import WebEmulator, fresh
from tests.support.platforms.dingtalk import DingTalk, refusal
from tests.support.platforms.feishu import Feishu, Refusal, ok


def challenge_of(verifier):
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")


class Door:
    """Its page at once approves `visitor`, who is from `company`. Ours is acme."""

    visitor, company, cancels, code_name = "li", "acme", False, "code"

    def __init__(self):
        super().__init__()
        self.codes, self.sessions, self.registered = {}, {}, None

    def approve(self, request, **expected):
        query = dict(request.query)
        self.require(expected.items() <= query.items(), f"the page needs {expected}")
        self.require(query["redirect_uri"] == self.registered, "redirect_uri is not registered")
        self.require(re.fullmatch("[A-Za-z0-9]{32,128}", query["state"]), "the state")
        self.codes[code := fresh("code")] = query | {"who": self.visitor, "company": self.company}
        answer = {"error": "access_denied"} if self.cancels else {self.code_name: code}
        raise web.HTTPFound(URL(self.registered).with_query(state=query["state"], **answer))

    def spend_with_pkce(self, body):
        grant = self.codes.pop(body["code"], None)
        self.require(body["grant_type"] == "authorization_code", "grant_type")
        self.require(re.fullmatch(r"[\w.~-]{43,128}", body["code_verifier"]), "code_verifier")
        self.require(body["redirect_uri"] == self.registered, "redirect_uri differs")
        return grant if grant and grant["code_challenge"] == challenge_of(body["code_verifier"]) else None

    def open_session(self, grant):
        self.sessions[token := fresh("u-")] = grant
        return token


class FeishuDoor(Door, Feishu):
    def __init__(self):
        super().__init__()
        self.scopes.append("tenant:tenant:readonly")

    @property
    def method(self):
        return {"kind": "feishu", "client_id": self.app_id, "client_secret": self.secret, "url": self.url}

    def routes(self):
        return [
            *super().routes(),
            web.get("/open-apis/authen/v1/authorize", self._page),
            web.post("/open-apis/authen/v2/oauth/token", self._grant),
            web.get("/open-apis/authen/v1/user_info", self._me),
            web.get("/open-apis/tenant/v2/tenant/query", self._guarded(self._tenant)),
        ]

    async def _page(self, request):
        self.approve(request, client_id=self.app_id, response_type="code", code_challenge_method="S256")

    async def _grant(self, request):
        body = await request.json()
        if (body["client_id"], body["client_secret"]) != (self.app_id, self.secret):
            return web.json_response(
                {"code": 20002, "error_description": "The secret is invalid."}, status=400
            )
        if not (grant := self.spend_with_pkce(body)):
            return web.json_response({"code": 20003, "error_description": "The code is invalid."}, status=400)
        return web.json_response(
            {"code": 0, "access_token": self.open_session(grant), "token_type": "Bearer"}
        )

    async def _me(self, request):
        if not (grant := self.sessions.get(request.headers["Authorization"].removeprefix("Bearer "))):
            raise Refusal(20005, "The user access token passed is invalid.")
        who = grant["who"]
        return ok(name=who.title(), open_id=f"ou_{who}", union_id=f"on_{who}", tenant_key=grant["company"])

    async def _tenant(self, request):
        self._needs("tenant:tenant:readonly")
        return ok(tenant={"name": "Acme", "tenant_key": "acme"})


class DingTalkDoor(Door, DingTalk):
    code_name = "authCode"

    def __init__(self):
        super().__init__()
        self.external_contacts, self.strangers = set(), set()

    @property
    def method(self):
        app = {"client_id": self.key, "client_secret": self.secret}
        return {"kind": "dingtalk", "tenant": "acme", "url": self.url, **app}

    def routes(self):
        return [
            *super().routes(),
            web.get("/oauth2/auth", self._page),
            web.post("/v1.0/oauth2/userAccessToken", self._grant),
            web.get("/v1.0/contact/users/me", self._me),
            web.post("/topapi/user/getbyunionid", self._lookup),
        ]

    async def _page(self, request):
        self.approve(
            request, client_id=self.key, response_type="code", scope="openid corpid", prompt="consent"
        )

    async def _grant(self, request):
        body = await request.json()
        self.require(body["grantType"] == "authorization_code", "grantType")
        if (body["clientId"], body["clientSecret"]) != (self.key, self.secret):
            return refusal("invalidParameter.idOrSecret.notFound", "无效的clientId或者clientSecret")
        if not (grant := self.codes.pop(body["code"], None)):
            return refusal("invalidParameter.authCode.notFound", "不合法的临时授权码")
        return web.json_response({"accessToken": self.open_session(grant), "corpId": grant["company"]})

    async def _me(self, request):
        who = self.sessions[request.headers["x-acs-dingtalk-access-token"]]["who"]
        return web.json_response({"nick": who.title(), "openId": f"open-{who}", "unionId": f"union-{who}"})

    async def _lookup(self, request):
        who = (await request.json())["unionid"].removeprefix("union-")
        if request.query["access_token"] not in self.tokens:
            return web.json_response({"errcode": 40014, "errmsg": "不合法的access_token"})
        if who in self.strangers:
            return web.json_response({"errcode": 60121, "errmsg": "找不到该用户"})
        found = {"contact_type": int(who in self.external_contacts), "userid": self.sender_id(who)}
        return web.json_response({"errcode": 0, "result": found})


class WeComDoor(Door, WebEmulator):
    def __init__(self):
        super().__init__()
        self.corp_id, self.secret, self.tokens = fresh("ww"), fresh("wecom-secret-"), set()

    @property
    def method(self):
        app = {"client_id": self.corp_id, "client_secret": self.secret, "agent_id": 1000002}
        return {"kind": "wecom", "url": self.url, **app}

    def routes(self):
        return [
            web.get("/wwlogin/sso/login", self._page),
            web.get("/cgi-bin/gettoken", self._token),
            web.get("/cgi-bin/{name:auth/getuserinfo|user/get|agent/get}", self._api),
        ]

    async def _page(self, request):
        self.approve(request, login_type="CorpApp", appid=self.corp_id, agentid="1000002")

    async def _token(self, request):
        if (request.query["corpid"], request.query["corpsecret"]) != (self.corp_id, self.secret):
            return web.json_response({"errcode": 40001, "errmsg": "invalid credential"})
        self.tokens.add(token := fresh("token"))
        return web.json_response({"errcode": 0, "access_token": token, "expires_in": 7200})

    async def _api(self, request):
        query, name = request.query, request.match_info["name"]
        if query["access_token"] not in self.tokens:
            answer = {"errcode": 42001, "errmsg": "access_token expired"}
        elif name == "agent/get":
            answer = {"agentid": int(query["agentid"])}
        elif name == "user/get":
            answer = {"userid": query["userid"], "name": query["userid"].title()}
        elif not (grant := self.codes.pop(query["code"], None)):
            answer = {"errcode": 40029, "errmsg": "invalid code"}
        else:
            answer = {
                "acme": {"userid": grant["who"]},
                "linked": {"userid": f"ww0/{grant['who']}"},
                "other": {"openid": "o1", "external_userid": "wo1"},
            }[grant["company"]]
        return web.json_response({"errcode": 0, "errmsg": "ok"} | answer)


@cache
def rsa_key(owner):
    return RSAKey.generate_key(2048, {"kid": "one"})


class OpenIDDoor(Door, WebEmulator):
    def __init__(self):
        super().__init__()
        self.client, self.secret = fresh("client"), fresh("oidc-secret-")
        self.claims, self.metadata, self.signer = {}, {}, "provider"

    @property
    def method(self):
        app = {"client_id": self.client, "client_secret": self.secret}
        return {"kind": "oidc", "url": self.url, "tenant": "hd=acme", **app}

    def routes(self):
        return [
            web.get("/.well-known/openid-configuration", self._discovery),
            web.get("/authorize", self._page),
            web.post("/token", self._grant),
            web.get("/keys", self._keys),
        ]

    async def _discovery(self, request):
        paths = {
            "issuer": "",
            "authorization_endpoint": "/authorize",
            "token_endpoint": "/token",
            "jwks_uri": "/keys",
        }
        return web.json_response({name: self.url + path for name, path in paths.items()} | self.metadata)

    async def _keys(self, request):
        return web.json_response({"keys": [rsa_key("provider").as_dict(private=False)]})

    async def _page(self, request):
        self.require("openid" in request.query["scope"].split() and request.query["nonce"], "scope and nonce")
        self.approve(request, client_id=self.client, response_type="code", code_challenge_method="S256")

    async def _grant(self, request):
        body = await request.post()
        if self.metadata.get("token_endpoint_auth_methods_supported") == ["client_secret_post"]:
            sent = f"{body.get('client_id')}:{body.get('client_secret')}"
        else:
            sent = base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode()
        if sent != f"{self.client}:{self.secret}":
            return web.json_response({"error": "invalid_client"}, status=401)
        if not (grant := self.spend_with_pkce(body)):
            return web.json_response({"error": "invalid_grant"}, status=400)
        who, now = grant["who"], int(time.time())
        claims = {"iss": self.url, "aud": self.client, "iat": now, "exp": now + 300, "nonce": grant["nonce"]}
        claims |= {
            "sub": f"sub-{who}",
            "name": who.title(),
            "email": f"{who}@acme.test",
            "hd": grant["company"],
        }
        signed = jwt.encode({"alg": "RS256", "kid": "one"}, claims | self.claims, rsa_key(self.signer))
        return web.json_response({"access_token": fresh("a"), "token_type": "Bearer", "id_token": signed})
