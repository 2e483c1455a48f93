"""One run of a job: a reminder's message, or an agent's turn and what it leads to."""

from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agents import prompts
from agents.conversations import open_conversation, post
from agents.errors import Refused
from agents.models import Attachment, Conversation, Message, Role, Turn
from agents.transcript import File, context_part, text_part
from agents.turns import lifecycle
from agents.turns.options import Options
from scheduling import destinations, jobs, outcomes, words
from scheduling.models import Job, Run
from scheduling.schedules import Schedule

SILENCE = "NO_REPLY"
_DECORATION = " \t\n*`\"'[].。"
_PREVIOUS_CHARACTERS = 8000


def run_now(job_id: int) -> Run:
    """An extra run, even of a paused job. The schedule stays as it is."""
    with jobs.locked(job_id) as job:
        destinations.check_rights(job.owner_id, job.chat)
        if _is_running(job):
            raise Refused(_("This job is still running."), 409)
        run = Run(job=job, chat=job.chat, due_at=timezone.now())
        with translation.override(job.language):
            start(run)
    return run


def start(run: Run) -> None:
    """Store a new run and set it going. The caller holds the job's lock."""
    job = run.job
    try:
        destinations.check_rights(job.owner_id, run.chat)
        if not run.chat.route.bot.enabled:
            raise Refused(_("An admin has switched this bot off."))
    except Refused as refusal:
        outcomes.fail(run, str(refusal))
        return
    if job.kind == Job.Kind.REMINDER:
        _send(run, job.message, [])
    elif _is_running(job):
        outcomes.close(run, Run.State.SKIPPED, error=_("The run before it had not finished."))
    else:
        _start_turn(run)


def _is_running(job: Job) -> bool:
    return job.runs.filter(state=Run.State.RUNNING, turn__active=True).exists()


def _start_turn(run: Run) -> None:
    job, zone = run.job, Schedule.load(run.job.schedule).zone
    conversation = open_conversation(
        destinations.agent_id_of(run.chat),
        job.owner_id,
        run.chat,
        kind=Conversation.Kind.JOB,
        title=job.name,
        state={"language": job.language},
    )
    # Only what was made for this chat: the job may once have reported in private.
    previous = job.runs.filter(chat=run.chat).exclude(text="").order_by("-due_at").first()
    briefing = prompts.render(
        "job",
        job=job,
        now=f"{run.started_at.astimezone(zone):%a %Y-%m-%d %H:%M} {zone.key}",
        in_group=run.chat.is_group,
        silence=SILENCE,
        previous=previous and previous.text[:_PREVIOUS_CHARACTERS],
        previous_time=previous and f"{previous.started_at.astimezone(zone):%a %Y-%m-%d %H:%M}",
    )
    options = Options(
        model=job.model, time_limit=job.timeout, approved_tools=job.approved_tools, purpose="job"
    )
    request = lifecycle.start_turn(
        conversation, [text_part(job.message), context_part(briefing)], options=options
    )
    run.turn_id = request.turn_id
    run.save()


def finish(conversation: Conversation, turn: Turn, answer: Message) -> None:
    """Called in the transaction that ends a job's turn, so its result is sent exactly once."""
    if not (run := Run.objects.filter(turn=turn, state=Run.State.RUNNING).first()):
        return
    with jobs.locked(run.job_id) as run.job, translation.override(run.job.language):
        try:
            if turn.state != Turn.State.DONE:
                raise Refused(answer.text)
            destinations.check_rights(conversation.person_id, run.chat)
            sent = conversation.messages.filter(role=Role.NOTICE).order_by("position")
            files = [file for notice in sent for file in notice.files]
            if (note := _note_if_silent(answer.text)) is not None:
                outcomes.close(run, Run.State.SILENT, text=note)
            elif answer.text.strip() or files:
                _send(run, answer.text, files)
            else:
                raise Refused(_("The model gave an empty answer."))
        except Refused as refusal:
            outcomes.fail(run, str(refusal))


def _note_if_silent(answer: str) -> str | None:
    """Models also put the word first, or straight after their last sentence. Inside a sentence it is text."""
    lines = answer.strip().splitlines() or [""]
    for line, others in ((lines[-1], lines[:-1]), (lines[0], lines[1:])):
        if line.strip(_DECORATION).upper() == SILENCE:
            return "\n".join(others).strip()
    before, word, after = answer.rpartition(SILENCE)
    note = before.rstrip(" *`")
    return note.strip() if word and not after.strip(_DECORATION) and note.endswith((".", "。")) else None


def _send(run: Run, text: str, files: list[File]) -> None:
    conversation = destinations.conversation_for(run.job, run.chat)
    if files:
        Attachment.objects.filter(pk__in=[file["id"] for file in files]).update(conversation=conversation)
    lateness = _("(Late: this was due at %s.)") % words.due_time(run) if run.is_late else ""
    said = "\n\n".join(filter(None, (text, lateness)))
    message = post(conversation.pk, said, role=Role.ASSISTANT, files=files)
    outcomes.close(run, Run.State.GENERATED, text=text, message=message)
