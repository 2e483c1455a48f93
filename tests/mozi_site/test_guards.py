"""Walks every route, so that a new one cannot be left open by accident."""

import contextlib
import re
import unittest

import pytest
import schemathesis
from django.test import Client
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agents.models import Approval, Token
from memory.models import Memory
from mozi_site.api import api
from scheduling.models import Job, Run
from tests.support.emulator import Call, Say
from tests.support.routes import routes

SECRET = "salary-of-li"
PUBLIC = {
    "/health",
    "/login",
    "/logout",
    "/admin/login/",
    "/admin/logout/",
    "/setup/<str:token>",
    "/bots/<str:name>/callback",
    "/signin/<str:name>",
    "/signin/<str:name>/callback",
    "/invitation/<str:token>",
    "/api/",
    "/v1/",
}
METHODS = ("get", "post", "patch", "put", "delete")


@pytest.fixture
def addresses(li, model):
    """Every route, filled in with the ids of things that are Li's."""
    chat = li.chat()
    attachment = chat.upload("a.txt", SECRET.encode()).json()["id"]
    model.script(Say(calls=[Call("bash", {"command": f"echo {SECRET}"})]))
    chat.send(SECRET)
    number = chat.until("approval")["id"]

    job = {"name": SECRET, "conversation": chat.id, "kind": "reminder", "message": SECRET}
    job = li.http.post("/api/jobs", json=job | {"schedule": {"cron": "0 9 1 1 *"}}).raise_for_status().json()
    li.http.post(f"/api/jobs/{job['id']}/run").raise_for_status()
    [run] = li.items(f"/api/jobs/{job['id']}/runs")
    memory = li.http.post("/api/memories", json={"agent": "mozi", "text": SECRET}).raise_for_status().json()
    ids = {"conversation": chat.id, "attachment": attachment, "approval": number}
    ids |= {"job": job["id"], "run": run["id"], "memory": memory["id"]}

    def fill(match):
        """A new kind of id fails here until Li owns one. The admin's routes are closed to members as a whole."""
        name = match[0].strip("<>").rpartition(":")[2]
        is_owned = name.endswith("_id") and not match.string.startswith("/admin/")
        return str(ids[name.removesuffix("_id")] if is_owned else number)

    return {route: re.sub("<[^>]+>", fill, route) for route in routes()} | {
        "socket": f"/ws/conversations/{chat.id}"
    }


def responses(client, addresses, **headers):
    for route, address in addresses.items():
        for method in METHODS if route != "socket" and not route.endswith(("logout", "logout/")) else ():
            body = {"data": '{"approve": true, "text": "x"}', "content_type": "application/json"}
            yield (
                route,
                getattr(client, method)(
                    f"{address}?path=attachments/a.txt", headers=headers, **({} if method == "get" else body)
                ),
            )


@pytest.mark.parametrize("who", ["nobody", "disabled"])
def test_only_the_listed_routes_answer_without_a_login(site, li, addresses, who):
    client, headers = Client(), {}
    if who == "disabled":
        headers = li.headers
        client.force_login(li.person)
        type(li.person).objects.update(is_active=False)
    answered = {
        route
        for route, response in responses(client, addresses, **headers)
        if response.status_code not in (401, 405) and "login" not in response.get("Location", "")
    }
    assert answered <= PUBLIC
    with (
        pytest.raises(InvalidStatus),
        connect(site.url.replace("http", "ws") + addresses["socket"], additional_headers=headers),
    ):
        pass


def test_another_member_sees_and_changes_nothing(site, li, addresses):
    wang, client = site.user("wang"), Client()
    client.force_login(wang.person)
    for route, response in responses(client, addresses):
        assert response.status_code < 500 and SECRET.encode() not in response.getvalue(), route
        if "text/html" in response.get("Content-Type", "") and response.status_code == 200:
            assert "default-src 'self'" in response["Content-Security-Policy"], route
    assert Approval.objects.get().state == "pending"
    assert li.items("/api/conversations")[0]["state"] == "waiting"
    assert Token.objects.count() == 2
    assert (Memory.objects.get().text, Job.objects.get().message, Run.objects.count()) == (SECRET, SECRET, 1)


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_no_input_to_the_api_gives_a_500(site, li, mode):
    site.change_agent(messages_per_minute=0)
    chat = li.chat()
    schema = schemathesis.openapi.from_dict(li.http.get("/api/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) >= len(api.get_openapi_schema()["paths"])
    known = {"conversation_id": chat.id, "conversation": chat.id, "bot": "mozi", "agent": "mozi"}

    for operation in sorted(operations, key=lambda operation: operation.method.upper() == "DELETE"):

        @settings(max_examples=12, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(data=st.data())
        def probe(operation, data):
            case = data.draw(operation.as_strategy(generation_mode=mode))
            for values in (case.path_parameters, case.query, case.body):
                if isinstance(values, dict):
                    values.update({name: value for name, value in known.items() if name in values})
            response = case.call(base_url=site.url, headers=li.headers)
            assert response.status_code < 500, case.as_curl_command()

        with contextlib.suppress(Unsatisfiable, unittest.SkipTest):
            probe(operation)


@pytest.mark.parametrize("path", ["/api/conversations", "/v1/chat/completions"])
def test_json_past_a_limit_is_refused_by_name(li, path):
    bodies = {
        "20 MB": b" " * 21 * 2**20,
        "200,000 values": b"[%b0]" % (b"[]," * 2**20),
        "too deeply": b"[" * 100_000,
        "nested": b"[" * 65 + b"]" * 65,
    }
    for cause, body in bodies.items():
        response = li.http.post(path, content=body, headers={"Content-Type": "application/json"})
        assert response.is_client_error and cause in response.text
    commas_in_text = li.http.post(path, json={"bot": "mozi", "model": "mozi", "other": '",' * 300_000})
    assert "values" not in commas_in_text.text
