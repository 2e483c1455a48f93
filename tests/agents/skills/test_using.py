import json
import shutil

import pytest
from django.test import Client

from agents.models import Conversation, Skill, SkillProposal
from agents.models.conversation import workspace_folder
from agents.people import create_roles
from agents.skills import catalog, eligibility
from agents.skills.manifest import Needs
from mozi_site.apply import apply, export
from mozi_site.apply_file import BadFile
from tests.support.emulator import Call, Say
from tests.support.skills import write_skill
from tests.support.waiting import eventually
from tools import runtime
from tools.workspace.local import LocalWorkspace

SCRIPT = "#!/bin/sh\necho from the script\n"


def listed(user, **query):
    return {skill["name"]: skill for skill in user.items("/api/skills", **query)}


def run(chat, model, tool, approve=None, **arguments):
    model.script(Say(calls=[Call(tool, arguments)]), Say("Done."))
    chat.send("Go.")
    if approve is not None:
        chat.user.http.post(
            f"/api/approvals/{chat.until('approval', 'done')['id']}", json={"approve": approve}
        )
    chat.until("done")
    return model.requests[-1].tool_results[0]


def first_request(user, model):
    user.chat().ask("hi")
    return model.requests[-1]


def own_skills(chat):
    return workspace_folder(Conversation.objects.get(pk=chat.id).space_id) / "skills"


def bytes_added(site, user, model):
    """Against an agent with no skills and no tool to load them."""
    with_skills = len(first_request(user, model).raw)
    site.change_agent(skill_choice="only")
    site.agent.toolrule_set.create(tool="load_skill", decision="deny")
    return with_skills - len(first_request(site.user("lu"), model).raw)


def test_the_built_in_skills_cost_at_most_1100_bytes(site, li, model):
    assert 500 < bytes_added(site, li, model) <= 1100


def test_1000_skills_add_at_most_16_kb_and_the_rest_can_be_searched(site, li, model, home):
    chat = li.chat()
    for n in range(1000):
        extra = "always: true" if n % 10 == 0 else ""
        write_skill(home / "skills", f"skill-{n}", '很长的"描述" ' * 80, "Rule.\n" * 300, extra)
    for n in range(100):
        write_skill(own_skills(chat), f"own-{n}", "mine " * 100)
    write_skill(home / "skills", "zz-last", "Calibrates the gripper 校准夹爪")
    assert len(listed(li, offset=1000)) == 109
    for words in ("calibrating grippers", "怎么校准"):
        assert run(chat, model, "load_skill", name=words).splitlines()[1].startswith("- zz-last")
    assert "zz-last" not in model.requests[0].system and "more are installed" in model.requests[0].system
    assert 10_000 < bytes_added(site, li, model) <= 16_000


def test_sources_override_in_order(site, li, home, settings, tmp_path):
    settings.USER_SKILLS, settings.SKILL_PATH = tmp_path / "user", [tmp_path / "extra"]
    assert listed(li)["greeting"]["origin"] == "built in"
    for root in (settings.USER_SKILLS, home / "skills", *settings.SKILL_PATH):
        write_skill(root, "greeting", f"From {root.name}")
        assert listed(li)["greeting"]["description"] == f"From {root.name}"
    Skill.objects.create(name="greeting", description="From the admin", instructions="Wave.")
    assert listed(li)["greeting"]["description"] == "From the admin"
    write_skill(own_skills(li.chat()), "greeting", "Mine")
    assert listed(li)["greeting"]["warnings"] == ["It overrides the one from: admin."]
    assert listed(site.user("wang"))["greeting"]["description"] == "From the admin"


def test_changes_on_disk_reach_turns_without_a_restart(site, li, model, home, monkeypatch):
    monkeypatch.setattr(catalog, "WATCH_SECONDS", 0.05)
    site.change_agent(messages_per_minute=0)
    first_request(li, model)
    write_skill(home / "skills" / "team", "torque", "Old words")
    eventually(lambda: "- torque: Old words" in first_request(li, model).system)
    write_skill(home / "skills" / "team", "torque", "New words")
    eventually(lambda: "- torque: New words" in first_request(li, model).system)
    shutil.rmtree(home / "skills")
    eventually(lambda: "torque" not in first_request(li, model).system)


def test_nothing_is_dropped_in_silence(li, home, tmp_path):
    root = home / "skills"
    write_skill(root, "plain")
    shutil.copytree(root / "plain", root / "a-copy")
    (write_skill(root, "lower") / "SKILL.md").rename(root / "lower" / "skill.MD")
    (write_skill(root, "misnamed") / "SKILL.md").rename(root / "misnamed" / "SKILL.md.txt")
    (root / "linked").symlink_to(write_skill(tmp_path, "linked"))
    (root / "leak").mkdir()
    (root / "leak" / "SKILL.md").symlink_to(write_skill(tmp_path, "secret", "Secret") / "SKILL.md")
    skills = listed(li)
    assert all(skills[name]["eligible"] for name in ("plain", "a-copy", "lower", "linked"))
    assert "named “plain” too" in skills["a-copy"]["warnings"][0]
    assert skills["misnamed"]["reasons"] == ["Its folder has no SKILL.md."]
    assert "link" in skills["leak"]["reasons"][0] and "Secret" not in json.dumps(skills)


def test_needs_are_checked_in_the_sandbox_and_not_on_the_server(site, li, model, home, tmp_path, monkeypatch):
    (tmp_path / "flasher").write_text(SCRIPT)
    (tmp_path / "flasher").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("LAB_TOKEN", "secret")
    needs = {
        "fine": "os: [macos, Linux]\nrequires: {bins: [sh], anyBins: [nope, python]}",
        "mac": "os: [darwin]",
        "flash": "binaries: [flasher]",
        "either": "requires: {anyBins: [nope, nada]}",
        "keyed": "env: [LAB_TOKEN]",
        "claw": "requires: {config: [browser.enabled]}",
    }
    for name, extra in needs.items():
        write_skill(home / "skills", name, extra=extra)
    skills, chat = listed(li), li.chat()
    assert [name for name in needs if skills[name]["eligible"]] == ["fine"]
    assert "LAB_TOKEN" in skills["keyed"]["reasons"][0]
    assert "lacks these programs: flasher" in chat.ask("/skills")
    assert "flasher" in run(chat, model, "load_skill", name="flash")
    assert "- fine:" in model.requests[0].system and "- flash:" not in model.requests[0].system
    site.change_agent(shell_bin=str(tmp_path))
    assert listed(li)["flash"]["eligible"]


def test_an_agents_variables_make_a_skill_eligible_and_reach_only_its_shell(site, li, model, home):
    write_skill(home / "skills", "keyed", extra="env: [LAB_TOKEN]")
    assert not listed(li)["keyed"]["eligible"]
    for wrong in ({"LAB TOKEN": "x"}, {"LAB_TOKEN": 7}, ["LAB_TOKEN"]):
        with pytest.raises(BadFile, match="shell_variables"):
            apply({"agents": [{"name": "mozi", "shell_variables": wrong}]})
    apply({"agents": [{"name": "mozi", "shell_variables": {"LAB_TOKEN": "lab-key-0123"}}]})
    assert listed(li)["keyed"]["eligible"]
    site.allow("bash")
    assert run(li.chat(), model, "bash", command="echo ${#LAB_TOKEN} $LAB_TOKEN") == "12 [secret]"
    assert "lab-key" not in str(export())

    page = f"/admin/agents/agent/{site.agent.pk}/change/"
    create_roles()
    for user, may_set in ((site.user("root", admin=True), True), (site.user("ma", groups=["admin"]), False)):
        browser = Client()
        browser.force_login(user.person)
        shown = browser.get(page).text
        assert "extra PATH entries" in shown.replace("Extra", "extra") and "lab-key" not in shown
        assert ('name="shell_variables"' in shown) == may_set


def test_another_machine_is_asked_what_it_has(tmp_path):
    needs = Needs(programs=("sh", "x; touch ran"), variables=("LANG", "NOPE"))
    place = runtime.wait_for(eligibility.probe(LocalWorkspace(tmp_path), needs))
    assert place.system == "linux" and not (tmp_path / "ran").exists()
    assert [*map(place.has_program, needs.programs), *map(place.has_variable, needs.variables)] == [
        True,
        False,
    ] * 2


@pytest.mark.parametrize(("choice", "expected"), [("all", "abc"), ("only", "ab"), ("except", "c")])
def test_each_agent_has_its_choice(site, li, model, home, choice, expected):
    for letter, name in zip("abc", ("ros-a", "Torque b", "other-c"), strict=True):
        write_skill(home / "skills", name, f"<{letter}>")
    catalog.refresh()
    site.change_agent(skill_choice=choice, skill_names="ros-*\r\ntorque-b")
    loaded = run(li.chat(), model, "load_skill", name="other-c")
    assert "".join(letter for letter in "abc" if f"<{letter}>" in model.requests[0].system) == expected
    assert ("Step one." in loaded) == ("c" in expected)


def test_always_skills_are_in_the_prompt_by_priority(li, model, home):
    for name, priority in (("a", 1), ("b", 9)):
        write_skill(home / "skills", name, body=f"Rule {name}.", extra=f"always: true\npriority: {priority}")
    write_skill(home / "skills", "huge", body="Rule. " * 9000, extra="always: true\npriority: 99")
    catalog.refresh()
    system = first_request(li, model).system
    assert system.index("Rule b.") < system.index("Rule a.") < system.index("- huge:")


def test_scripts_run_in_the_sandbox_and_cannot_be_changed_there(site, li, model, home):
    folder = write_skill(home / "skills", "tidy", body="Run {baseDir}/scripts/go.sh")
    (folder / "scripts").mkdir()
    (folder / "scripts" / "go.sh").write_text(SCRIPT)
    (folder / "old.md").write_text("Reference.")
    (home / "private").write_text("secret")
    (folder / "key").symlink_to(home / "private")
    (folder / "home").symlink_to(home)
    catalog.refresh()
    site.allow("bash")
    chat = li.chat()
    loaded = run(chat, model, "load_skill", name="Tidy")
    script = loaded.rpartition("Run ")[2]
    assert "Links were left out: home, key" in loaded
    output = run(chat, model, "bash", command=f"{script}; echo x >> {script}; cat skills/.shared/tidy/key")
    assert "from the script" in output and "Read-only" in output and "secret" not in output
    assert "Reference." in run(chat, model, "read_file", path=script.replace("scripts/go.sh", "old.md"))
    (folder / "old.md").unlink()
    (folder / "scripts" / "go.sh").write_text(SCRIPT.replace("the", "our"))
    run(chat, model, "load_skill", name="tidy")
    assert "from our script" in run(chat, model, "bash", command=script)
    assert not (own_skills(chat) / ".shared" / "tidy" / "old.md").exists()


def test_a_link_in_a_workspace_reaches_no_other_space(site, li, model):
    mine, theirs = li.chat(), site.user("wang").chat()
    private = write_skill(own_skills(theirs), "private", "Salaries")
    own_skills(mine).mkdir(parents=True)
    (own_skills(mine) / "private").symlink_to(private)
    assert "links are not followed" in run(mine, model, "load_skill", name="private")
    assert b"Salaries" not in model.requests[-1].raw


def test_an_installed_skill_asks_first_and_stays_in_its_space(site, li, model):
    site.allow("install_skill", "bash")
    chat, wang = li.chat(), site.user("wang")
    chat.ask("/yolo")
    skill = {
        "name": "电机 check",
        "description": "When: hot",
        "instructions": "Run it.",
        "files": {"go.sh": SCRIPT},
    }
    assert "Declined" in run(chat, model, "install_skill", approve=False, **skill)
    assert "电机 check" not in listed(li)
    assert "Installed" in run(chat, model, "install_skill", approve=True, **skill)
    assert "from the script" in run(chat, model, "bash", command="skills/电机-check/go.sh")
    assert model.requests[-1].raw.decode().count("- 电机 check: When: hot") == 1
    mine, other = first_request(li, model), first_request(wang, model)
    assert mine.system == other.system and "电机" in mine.raw.decode() and "电机" not in other.raw.decode()
    assert listed(li)["电机 check"]["warnings"] == [] and "电机 check" not in listed(wang)
    escape = skill | {"files": {"../../AGENTS.md": "x"}}
    assert "not a path inside" in run(chat, model, "install_skill", **escape)


def test_an_agent_searches_clawhub_and_installs_from_it(li, model, hub):
    chat = li.chat()
    run(chat, model, "install_skill", approve=False, from_clawhub="ann/weather")
    assert not hub.requests
    assert "ann/weather 1.0.0" in run(chat, model, "search_clawhub", approve=True, query="weath")
    run(chat, model, "install_skill", approve=True, from_clawhub="ann/weather")
    assert "scripts/get.sh" in run(chat, model, "load_skill", name="weather")


def test_a_proposal_reaches_others_only_after_review(site, li, model, page, log_in):
    admin, wang, chat = site.user("boss", admin=True), site.user("wang"), li.chat()
    admins_chat = admin.chat()
    chat.ask("/skills propose the flashing")
    assert "the flashing" in model.requests[-1].last_user_text
    run(
        chat,
        model,
        "propose_skill",
        approve=True,
        name="flash",
        description="Flashing",
        instructions="Hold BOOT.",
    )
    assert "flash" not in listed(wang) and "proposes the skill" in admins_chat.texts("notice")[0]
    log_in(admin, f"/admin/agents/skillproposal/{SkillProposal.objects.get().pk}/change/")
    page.fill("[name=instructions]", "Hold BOOT for 3 s.")
    with page.expect_navigation():
        page.get_by_role("button", name="Save and approve").click()
    assert "Hold BOOT for 3 s." in run(wang.chat(), model, "load_skill", name="flash")
    assert "was approved" in chat.texts("notice")[-1]
