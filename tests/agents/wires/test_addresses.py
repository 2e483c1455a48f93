import subprocess
import sys
from pathlib import Path

import pytest

from agents.wires.client import list_models
from agents.wires.presets import PRESETS, check_quirks, normalize_base_url, sees_images
from agents.wires.quirks import Quirks


@pytest.mark.parametrize(
    ("typed", "wire", "url"),
    [
        (" https://llm.example/ \n", "chat", "https://llm.example/v1"),
        ("https://llm.example/v1/chat/completions/", "chat", "https://llm.example/v1"),
        ("llm.example//v1/v1/responses", "responses", "https://llm.example/v1"),
        ("10.0.0.7:8000", "chat", "http://10.0.0.7:8000/v1"),
        ("https://llm.example/api/v3/chat/completions", "chat", "https://llm.example/api/v3"),
        ("https://api.groq.com", "chat", "https://api.groq.com/openai/v1"),
        ("https://acme.openai.azure.com/", "responses", "https://acme.openai.azure.com/openai/v1"),
        ("https://llm.example/anthropic/v1/messages", "anthropic", "https://llm.example/anthropic"),
        ("https://llm.example/v1", "anthropic", "https://llm.example"),
        ("https://llm.example/x/responses?api-version=1", "responses", "https://llm.example/x?api-version=1"),
    ],
)
def test_addresses_are_normalised(typed, wire, url):
    assert normalize_base_url(typed, wire) == normalize_base_url(url, wire) == url


def test_presets_are_well_formed():
    for preset in PRESETS.values():
        check_quirks(preset.quirks)
        assert normalize_base_url(preset.base_url, preset.wire) == preset.base_url
    variables = [name for preset in PRESETS.values() for name in preset.key_variables]
    assert len(variables) == len(set(variables))


@pytest.mark.parametrize(
    ("prefix", "typed"), [("/v1", ""), ("", "/v1"), ("/gate/v1", "/gate"), ("/gate", "/gate/")]
)
async def test_an_address_works_with_or_without_v1(talk, wire, prefix, typed):
    talk.provider.prefix = prefix
    talk.use(wire=wire, base_url=f"http://127.0.0.1:{talk.provider.port}{typed}")
    await talk.step()
    assert talk.text == "Echo: Hi"
    assert await list_models(talk.target.endpoint) == ["big", "small"]


async def test_a_key_pasted_with_spaces_works(talk, wire):
    talk.use(wire=wire, api_key=f"\u200b {talk.provider.key}\u3000\n")
    await talk.step()
    assert talk.rejections == []


async def test_the_admins_headers_query_and_body_are_sent(talk, wire):
    talk.request.temperature = 0.5
    body = {"top_k": 3, "temperature": None}
    talk.use(wire=wire, base_url=talk.provider.url + "?v=2", headers={"X-Team": "robots"}, body=body)
    await talk.step()
    assert (talk.sent.headers["x-team"], talk.sent.body["top_k"]) == ("robots", 3)
    assert talk.sent.path.endswith("?v=2")
    assert "temperature" not in talk.sent.body


async def test_the_environments_credentials_go_to_no_provider(talk, wire, monkeypatch):
    for name in (
        "OPENAI_ORG_ID",
        "OPENAI_PROJECT_ID",
        "OPENAI_ADMIN_KEY",
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
    ):
        monkeypatch.setenv(name, "ambient")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Private: ambient\nauthorization: ambient")
    talk.use(wire=wire, api_key="")
    await talk.failure()
    assert "ambient" not in str(talk.sent.headers)


@pytest.mark.parametrize(
    "flags", [{"temprature": False}, {"temperature": "no"}, {"reasoning_replay": []}, {"stall_seconds": 0}]
)
def test_a_bad_flag_is_named(flags):
    with pytest.raises(ValueError, match=next(iter(flags))):
        check_quirks(flags)


def test_the_guess_at_vision():
    assert not sees_images("deepseek", "deepseek-flash")
    assert not sees_images("groq", "openai/gpt-oss-120b")
    assert sees_images("modelscope", "Qwen/Qwen3-VL-8B")
    assert sees_images("custom-openai", "big")


def test_importing_the_client_imports_no_sdk():
    code = "import sys, agents.wires.client; print({'openai', 'anthropic', 'aiohttp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_manual_names_every_preset_and_flag():
    manual = (Path(__file__).parents[3] / "docs/providers.md").read_text()
    assert [name for name in (*PRESETS, *Quirks.__slots__) if f"`{name}`" not in manual] == []
