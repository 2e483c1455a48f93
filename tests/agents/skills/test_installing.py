import io
import json
import subprocess
import zipfile

import pytest
from django.contrib.auth.models import Permission
from django.core.management import CommandError, call_command

from agents.errors import Refused
from agents.models import Skill, SkillProposal
from agents.skills import bundles, store
from mozi_site import apply, apply_file
from tests.support.skills import skill_text, write_skill, zipped

ONE = {"SKILL.md": skill_text("one")}


@pytest.fixture
def mozi(transactional_db):
    def command(*arguments):
        call_command("skills", *map(str, arguments), stdout=(output := io.StringIO()))
        return output.getvalue()

    return command


def installed():
    return {skill.name: sorted(skill.files.values_list("path", flat=True)) for skill in Skill.objects.all()}


@pytest.mark.parametrize("top", ["", "one/", "repo-main/skills/one/", "one\\"])
def test_a_zip_as_people_make_it(top):
    files = {
        f"{top}skill.md": "Just text.",
        f"{top}a/b.py": "1",
        f"__MACOSX/{top}._skill.md": "",
        f"{top}.DS_Store": "",
    }
    [bundle] = bundles.unpack(zipped(files), "one")
    assert (bundle.manifest.name, bundle.files) == ("one", {"a/b.py": b"1"})


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_chinese_names_in_a_zip(encoding):
    name = "参考资料/电机手册.md".encode(encoding)
    data = zipped({**ONE, "x" * len(name): "1"}).replace(b"x" * len(name), name)
    assert list(bundles.unpack(data, "")[0].files) == ["参考资料/电机手册.md"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"text", "not a zip"),
        (lambda: zipped({"README.md": ""}), "no SKILL.md"),
        (lambda: zipped({**ONE, "../up": ""}), "not a path inside"),
        (lambda: zipped({**ONE, "/etc/x": ""}), "not a path inside"),
        (lambda: zipped({**ONE, "big": bytes(31 * 2**20)}), "30 MB"),
        (lambda: zipped({**ONE, **{f"f{n}": "" for n in range(1001)}}), "1000 files"),
        (lambda: zipped(ONE, zipfile.ZIP_BZIP2), "ordinary zip"),
    ],
)
def test_a_bad_zip_is_refused(make, words):
    with pytest.raises(Refused, match=words):
        bundles.unpack(make(), "one")


def test_install_list_replace_and_remove(mozi, tmp_path):
    (path := tmp_path / "two.zip").write_bytes(
        zipped(
            {
                "a/SKILL.md": skill_text("a", "Use: now"),
                "a/x.txt": "",
                "b/SKILL.md": skill_text("b", extra="os: win32"),
            }
        )
    )
    Skill.objects.create(name="B", instructions="Mine.")
    with pytest.raises(CommandError, match="installed already"):
        mozi("install", path)
    assert installed() == {"B": []}
    assert "not valid YAML" in mozi("install", path, "--replace")
    assert installed() == {"a": ["x.txt"], "b": []}
    assert "b (admin): Does a thing.\n  not eligible: It runs only on win32." in mozi()
    mozi("remove", "A")
    assert "a" not in [skill["name"] for skill in json.loads(mozi("list", "--json"))]


def test_a_git_repository(mozi, tmp_path):
    repository = tmp_path / "repo"

    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments],
            cwd=repository,
            check=True,
        )

    (write_skill(repository / "skills", "a") / "leak").symlink_to("/etc/hostname")
    (write_skill(repository / "skills", "b") / "go.py").write_text("print(1)")
    (repository / ".gitattributes").write_text("skills/b export-ignore\n")
    git("init", "-q", "-b", "main")
    git("add", ".")
    git("commit", "-qm", "Add skills")
    mozi("install", f"file://{repository}#main:skills/b")
    assert installed() == {"b": ["go.py"]}
    assert "The link leak was left out." in mozi("install", f"file://{repository}", "--replace")
    assert installed() == {"a": [], "b": ["go.py"]}
    for address in (f"file://{repository}#nope", f"ext::touch {tmp_path}/ran", f"file://{tmp_path}/none"):
        with pytest.raises(CommandError, match="git failed"):
            mozi("install", address)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("on_github", [set(), {"weather"}])
def test_clawhub(mozi, hub, on_github):
    hub.on_github = on_github
    assert mozi("search", "weath").startswith("ann/weather 1.0.0")
    mozi("install", "@ann/weather@1.0.0")
    assert installed() == {"weather": ["scripts/get.sh"]}
    assert "/api/v1/download?slug=weather&version=1.0.0&ownerHandle=ann" in hub.requests


def test_clawhubs_refusals_are_explained(mozi, hub, settings):
    def refused(reference, words):
        with pytest.raises(CommandError, match=words):
            mozi("install", reference)

    hub.skills |= {("bob", "weather"): ONE, ("bob", "miner"): ONE}
    hub.flagged = {"miner"}
    refused("weather", "owner/name")
    refused("nope", "no such skill")
    refused("miner", "suspicious")
    hub.status = 429
    refused("ann/weather", "Wait a minute")
    settings.CLAWHUB_URL = ""
    refused("ann/weather", "switched off")
    assert not installed()


def test_the_apply_file_round_trips(site):
    skill = {
        "name": "a",
        "instructions": "echo ${HOME}",
        "files": {"go.sh": "ls\n", "logo.png": {"base64": "/wA="}},
    }
    document = {"skills": [skill], "agents": [{"name": "mozi", "skills": {"except": ["greeting"]}}]}
    assert apply.apply(document) == ["agents › mozi: updated", "skills › a: created"]
    exported = apply_file.read(apply_file.write(apply.export()).encode())
    assert exported["skills"] == [skill] and exported["agents"][0]["skills"] == {"except": ["greeting"]}
    assert all(line.endswith("unchanged") for line in apply.apply(exported))
    for bad in (
        {"skills": [skill | {"files": {"../x": ""}}]},
        {"agents": [{"name": "mozi", "skills": "some"}]},
    ):
        with pytest.raises(apply_file.BadFile):
            apply.apply(bad)


def test_the_admin_installs_from_a_zip_and_from_clawhub(site, hub, page, log_in, home):
    write_skill(home / "skills", "on-disk", "<i>Mac</i> only", extra="os: darwin")
    log_in(site.user("boss", admin=True), "/admin/agents/skill/install/")
    page.set_input_files(
        "[name=archive]", {"name": "one.zip", "mimeType": "application/zip", "buffer": zipped(ONE)}
    )
    with page.expect_navigation():
        page.get_by_role("button", name="Install").click()
    assert "<i>Mac</i> only\tIt runs only on darwin." in page.inner_text("#folder-skills")
    page.goto(f"{site.url}/admin/agents/skill/install/?q=weath")
    assert "<b>weather</b>" in page.inner_text("[data-result]")
    with page.expect_navigation():
        page.click("[data-result] button")
    assert installed() == {"one": [], "weather": ["scripts/get.sh"]}
    page.goto(f"{site.url}/admin/agents/skill/{Skill.objects.get(name='weather').pk}/change/")
    assert "scripts/get.sh" in page.inner_text("#skill_form")


def test_only_a_superuser_runs_git_and_only_the_permitted_install(site, client):
    staff = site.user("staff", is_staff=True).person
    client.force_login(staff)
    assert client.get("/admin/agents/skill/install/").status_code == 403
    staff.user_permissions.set(Permission.objects.filter(codename__in=["add_skill", "change_skill"]))
    assert (
        "exactly one source" in client.post("/admin/agents/skill/install/", {"repository": "file:///x"}).text
    )


def test_a_rejected_proposal_is_never_published_and_a_skill_can_be_written_and_deleted(site, li, client):
    client.force_login(site.user("boss", admin=True).person)
    chat, text = li.chat(), {"name": "flash", "description": "Flashing", "instructions": "Hold BOOT."}
    proposal = SkillProposal.objects.create(proposer=li.person, **text)
    client.post("/admin/agents/skillproposal/", {"action": "reject", "_selected_action": proposal.pk})
    assert "was not approved" in chat.texts("notice")[0]
    assert not store.review(proposal, li.person, approve=True) and not installed()
    client.post("/admin/agents/skill/add/", text | {"enabled": "on"})
    assert "**flash** (admin): Flashing" in chat.ask("/skills flash")
    assert "of this name already" in client.post("/admin/agents/skill/add/", text | {"name": "FLASH"}).text
    store.set_files(skill := Skill.objects.get(), {"go.sh": b"ls"})
    client.post(f"/admin/agents/skill/{skill.pk}/delete/", {"post": "yes"})
    assert chat.ask("/skills flash") == "No skill was found."
