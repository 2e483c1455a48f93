import json
import os

from tests.support.emulator import Call, Fail, Say

BOSS = [{"username": "boss", "superuser": True}]


def test_without_a_server_only_the_answer_is_printed(installation, model):
    installation.configure(model, people=BOSS)
    model.script(Say("Looking.", [Call("calculator", {"expression": "6*7"})]), Say("It is 42.\x1b[31m"))
    done = installation.run("chat", "what", "is", "this", input="6*7 @/etc/hostname\n")
    assert (done.stdout, done.stderr) == ("It is 42.␛[31m\n", '● calculator {"expression": "6*7"}\n')
    assert model.requests[0].last_user_text.startswith("what is this\n\n6*7 @/etc/hostname")
    assert "/etc/hostname:" not in model.requests[0].last_user_text


def test_sessions_models_and_failures(installation, model):
    provider = {"name": "other", "preset": "custom-openai", "base_url": model.url, "api_key": model.key}
    installation.configure(
        model, {"fallbacks": ["other/small"]}, people=BOSS, providers=[provider | {"models": ["small"]}]
    )
    installation.start()

    def chat(*arguments, input=""):
        return installation.run("chat", *arguments, input=input, check=False)

    assert chat("--session", "work", "-m", "small", "alpha").stdout.startswith("Echo: alpha")
    assert model.requests[-1].model == "small"
    assert json.loads(chat("--json", input="beta").stdout)["text"].startswith("Echo: beta")
    chat("--continue", "gamma")
    assert b"beta" in model.requests[-1].raw and b"alpha" not in model.requests[-1].raw
    assert "other/small" in chat("--session", "work", "/status").stdout

    wrong = chat("-m", "nope", "hi")
    assert (wrong.returncode, wrong.stdout) == (1, "") and "lab/big" in wrong.stderr
    unknown = chat("--session", "work", "/nope")
    assert (unknown.returncode, unknown.stdout) == (1, "") and "no command" in unknown.stderr
    model.script(Fail(401), Fail(401))
    failed = chat("--session", "work", "hi")
    assert (failed.returncode, failed.stdout) == (1, "") and "key" in failed.stderr

    listed = json.loads(installation.run("sessions", "--json").stdout)
    assert [(each["session"], each["platform"]) for each in listed] == [
        ("work", "terminal"),
        (None, "terminal"),
    ]


def test_policies_for_unattended_runs(installation, model):
    installation.configure(model, people=BOSS)
    installation.start()
    (installation.folder / "big.csv").write_text("n,square\n" * 5000)
    write = Call("write_file", {"path": "made.txt", "content": "x"})
    shell = Call(
        "bash", {"command": "ls -A home; cat made.txt; wc -l < /space/attachments/big.csv; touch ran"}
    )

    def chat(*arguments):
        model.script(Say(calls=[write, shell]), Say("Over."))
        done = installation.run("chat", *arguments, input="")
        return done, [name for name in ("made.txt", "ran") if (installation.folder / name).exists()]

    done, made = chat("go")
    assert made == [] and "Declined write_file" in done.stderr and done.stdout == "Over.\n"
    assert chat("--ask-for-approval", "read-only", "go")[1] == []
    assert chat("--ask-for-approval", "workspace-write", "go")[1] == ["made.txt"]
    assert chat("--ask-for-approval", "full-access", "go @big.csv")[1] == ["made.txt", "ran"]
    assert "x5000" in str(model.requests[-1].tool_results[-1]) and b"secret.key" not in model.requests[-1].raw
    assert not {"AGENTS.md", "skills", "attachments"} & set(os.listdir(installation.folder))
    assert "Declined bash" in chat("--continue", "again")[0].stderr
