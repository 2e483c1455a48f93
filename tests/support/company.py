"""A company some days in, so that every page has something to show, and something going wrong."""

from datetime import timedelta

from django.utils import timezone

from agents.models import Budget, Plugin, Retention, Skill, SkillProposal
from boards.models import Board
from bots.models import SignInMethod
from bots.signin import invitations
from memory.knowledge import documents
from mozi_site.apply import apply
from scheduling.models import CalendarDay, Job, Run
from tests.memory.helpers import collection, store
from tests.support.emulator import Call, Fail, Say
from tests.support.factories import PersonFactory, group
from tests.support.platforms.traffic import settled
from tools.models import AllowedAddress, McpServer, SearchService

NOWHERE = "http://127.0.0.1:9"
LOG = "time,motor,celsius\n09:00,1,61\n09:00,3,78\n09:05,1,62\n09:05,3,83\n"
ANSWER = """**Motor 3 is overheating.** It passed its 80 °C limit at 09:05, and is still climbing.

| Motor | 09:00 | 09:05 | Limit |
|---|--:|--:|--:|
| 1, shoulder | 61 °C | 62 °C | 80 °C |
| 3, wrist | 78 °C | **83 °C** | 80 °C |

Lower its speed until the fan has been checked:

```bash
ros2 param set /arm_controller wrist.max_velocity 0.5  # was 1.2
```"""


def furnish(site, admin, platform):
    """Returns the addresses of a conversation, a job and an invitation. `platform` is an emulator of one."""
    _configure(site, admin.person, platform)
    platform.ask("May I join?", sender="eve")
    platform.ask("今天的排班是什么？")
    settled()
    chat = admin.chat()
    site.model.script(Fail(401))
    chat.send("Summarise last week's tickets")
    chat.until("error")
    log = chat.upload("motors.csv", LOG.encode()).json()["id"]
    reading = Call("read_file", {"path": "attachments/motors.csv"})
    writing = Call("write_file", {"path": "handover.md", "content": "Check the fan of motor 3 on arm-07.\n"})
    site.model.script(Say(thinking="The log will tell.", calls=[reading]), Say(ANSWER), Say(calls=[writing]))
    chat.ask("Why did arm-07 stop this morning?", attachments=[log])
    chat.send("Leave a note for the next shift")
    chat.until("approval")
    store(admin, "我负责 arm-07 和 arm-08 的维护", tags=["设备"])
    [invitation] = invitations.invite(admin.person, "zhao", "赵敏").values()
    return [f"/c/{chat.id}", f"/jobs/{_job(admin, chat).pk}", invitation]


def _configure(site, admin, platform):
    listed = [platform.sender_id("li")]
    bot = {"name": "helpdesk", "agent": "mozi", "platform": platform.platform, "allow_from": listed}
    apply({"bots": [bot | platform.settings]})
    PersonFactory(username="wang", name="王芳", email="wang@example.com", groups=["engineers"])
    site.agent.toolrule_set.create(tool="bash", decision="ask", approvers=group("leads"))
    Budget.objects.create(person=admin, amount=10)
    Retention.objects.create(kind="audit", days=365)
    CalendarDay.objects.create(date="2030-01-02", working=False, note="Stocktaking")
    AllowedAddress.objects.create(address="127.0.0.1", port=9, note="The wiki")
    SearchService.objects.create(name="search", kind="searxng", base_url=NOWHERE)
    SignInMethod.objects.create(name="sso", kind="oidc", label="SSO", client_id="mozi", url=NOWHERE)
    Board.objects.create(name="arm-07", host="127.0.0.1", port=9)
    documents.upload(collection(site, "Handbook"), "员工手册.md", "年假为十天。".encode())
    McpServer.objects.create(name="tickets", url=NOWHERE, status="down", problem="Connection refused.")
    Plugin.objects.create(name="weather", problem="No module named 'weather'")
    skill = {"description": "Writes the weekly report.", "instructions": "Read the week's tickets."}
    Skill.objects.create(name="weekly-report", key="weekly-report", **skill)
    SkillProposal.objects.create(name="monthly-report", proposer=admin, **skill)


def _job(admin, chat):
    fields = {"name": "Morning report", "message": "Report the motors' temperatures.", "kind": "agent"}
    schedule = {"cron": "0 9 * * *", "days": "workdays"}
    admin.http.post("/api/jobs", json=fields | {"conversation": chat.id, "schedule": schedule})
    job = Job.objects.get()
    endings = [{"state": "failed", "error": "It timed out."}, {"state": "generated", "text": "All is well."}]
    for days, ending in enumerate(endings, 1):
        Run.objects.create(job=job, chat=job.chat, due_at=timezone.now() - timedelta(days), **ending)
    return job
