import io

import pytest
from django.core.management import CommandError, call_command

from agents.models import Agent, Person, Provider
from memory.models import MemorySettings
from mozi_site.apply import export
from tests.support.terminal import Terminal
from tests.support.waiting import free_port

PASSWORD = "correct-horse-77"


def test_the_wizard_at_a_terminal(installation, model):
    installation.environment["HOME"] = str(installation.folder)
    (installation.folder / ".nanobot").mkdir()
    with Terminal(installation, "onboard", rows=200) as terminal:
        terminal.enter("boss", after="Username [admin]:")
        terminal.enter(PASSWORD, after="Password:")
        terminal.enter(PASSWORD, after="Password again:")
        terminal.enter("n", after=".nanobot?")
        for attempt, key in enumerate(["sk-wrong", model.key], 1):
            for question, answer in {
                "\nProvider": "custom-openai",
                "\nBase URL": model.url,
                "\nAPI key": key,
                "\nModel": "big",
            }.items():
                terminal.see(question, times=attempt)
                terminal.enter(answer)
            if attempt == 1:
                terminal.enter("", after="Try again?")
        terminal.enter("dingtalk", after="A platform to connect")
        terminal.enter("key", after="(AppKey):")
        terminal.enter("bot-secret-1", after="(AppSecret):")
        terminal.enter(f"http://127.0.0.1:{free_port()}", after="dingtalk.com]:")
        terminal.enter("y", after="Save it anyway?")
        terminal.see("A platform to connect", times=2)
        terminal.enter("")
        terminal.enter("n", after="Draw memories")
        terminal.enter("", after="An embedding model")
        terminal.enter("99999", after="Port [3000]:")
        terminal.enter(str(installation.port), after="from 1 to 65535")
        assert terminal.exit_code() == 0
        assert "refused this key" in terminal.text
        assert not any(secret.encode() in terminal.raw for secret in (PASSWORD, model.key, "bot-secret-1"))
    try:
        assert installation.url in installation.run("start", "--detach", "--web-only").stdout
        assert installation.run("chat", input="hi").stdout.startswith("Echo: hi")
    finally:
        installation.run("stop")


@pytest.fixture
def onboard(transactional_db, model, monkeypatch):
    monkeypatch.setenv("MOZI_ADMIN_PASSWORD", PASSWORD)
    monkeypatch.setenv("MOZI_API_KEY", model.key)
    provider = ["--provider", "custom-openai", "--base-url", model.url]
    return lambda *more: call_command("onboard", "--no-input", *provider, *more, stdout=io.StringIO())


def test_without_prompts_and_again(onboard):
    onboard("--model", "big", "--consolidate", "no")
    assert Person.objects.get(username="admin", is_superuser=True).check_password(PASSWORD)
    assert not MemorySettings.objects.get().consolidate
    first = export()
    onboard()
    assert export() == first
    onboard("--model", "small")
    assert str(Agent.objects.get().model) == "custom-openai/small" and Provider.objects.count() == 1


def test_a_refused_key_is_not_stored(onboard, model):
    model.key = "another"
    with pytest.raises(CommandError, match="refused this key"):
        onboard()
    assert not Provider.objects.exists()
