"""The apply file's providers, people, agents and tool rules."""

from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.models import Agent, ChatModel, Fallback, Person, Provider, ToolRule
from agents.wires.presets import PRESETS
from tools.apply import Entry, Section, as_list, problem, related


class Models(Section[ChatModel]):
    model = ChatModel
    fields = ("context_window", "vision", "input_price", "cached_price", "output_price")
    extra = ("id",)

    def dump(self, row: ChatModel, *, secrets: bool = False) -> Entry:
        entry = super().dump(row)
        return {"id": entry.pop("name"), **entry}


class Providers(Section[Provider]):
    name = "providers"
    model = Provider
    order = 10
    fields = ("preset", "base_url", "wire", "api_key", "headers", "body", "quirks", "max_calls")
    extra = ("models",)

    def assign(self, row: Provider, entry: Entry) -> None:
        super().assign(row, entry)
        if not row.preset and row.name.lower() in PRESETS:
            row.preset = row.name.lower()

    def relate(self, row: Provider, entry: Entry) -> None:
        for listed in as_list("models", entry.get("models")):
            details = listed if isinstance(listed, dict) else {"id": listed}
            if not (name := self.convert(ChatModel._meta.get_field("name"), details.get("id"))):
                raise problem("models", _("Each model needs an id."))
            try:
                Models().apply(
                    row.chat_models.filter(name=name).first() or ChatModel(provider=row, name=name), details
                )
            except ValidationError as error:
                raise ValidationError(
                    {f"models.{name}.{f}": text for f, text in error.message_dict.items()}
                ) from None
        row.add_default_model()

    def dump(self, row: Provider, *, secrets: bool = False) -> Entry:
        return {
            **super().dump(row, secrets=secrets),
            "models": [Models().dump(m) for m in row.chat_models.order_by("pk")],
        }


class People(Section[Person]):
    name = "people"
    model = Person
    order = 20
    key = "username"
    fields = ("name", "email", "groups", "time_zone", "language")
    extra = ("password", "superuser", "staff", "active")
    _FLAGS = {"superuser": "is_superuser", "staff": "is_staff", "active": "is_active"}

    def assign(self, row: Person, entry: Entry) -> None:
        super().assign(row, entry)
        for key, field in self._FLAGS.items():
            if key in entry:
                if not isinstance(value := self.convert(Person._meta.get_field(field), entry[key]), bool):
                    raise problem(key, _("Expected true or false."))
                setattr(row, field, value)
        if "superuser" in entry and "staff" not in entry:
            row.is_staff = row.is_superuser
        password = self.convert(Person._meta.get_field("password"), entry.get("password"))
        if password and not (row.password and row.check_password(password)):
            row.set_password(password)
        elif not row.password:
            row.set_unusable_password()

    def dump(self, row: Person, *, secrets: bool = False) -> Entry:
        entry = super().dump(row)
        for key, field in self._FLAGS.items():
            if getattr(row, field) != (key == "active") or (key == "staff" and row.is_superuser):
                entry[key] = getattr(row, field)
        return {**entry, "password": row.password} if secrets else entry


class Agents(Section[Agent]):
    name = "agents"
    model = Agent
    order = 30
    fields = (
        "description",
        "model",
        "system_prompt",
        "groups",
        "people",
        "max_steps",
        "messages_per_minute",
        "temperature",
        "max_output_tokens",
        "reasoning_effort",
        "freest_mode",
        "approval_hours",
        "shell_paths",
        "shell_bin",
        "shell_variables",
        "shell_network",
        "shell_unconfined",
    )
    extra = ("fallbacks", "tools", "skills")

    def assign(self, row: Agent, entry: Entry) -> None:
        super().assign(row, entry)
        if "skills" in entry:
            names: Any
            match entry["skills"]:
                case "all" | None:
                    choice, names = "all", []
                case list(names):
                    choice = "only"
                case dict(chosen) if len(chosen) == 1 and chosen.keys() <= {"only", "except"}:
                    [(choice, names)] = chosen.items()
                case _:
                    raise problem("skills", _("Write all, {only: [names]} or {except: [names]}."))
            row.skill_choice, row.skill_names = choice, "\n".join(map(str, as_list("skills", names)))

    def convert(self, field: Any, value: Any) -> Any:
        if field.name in ("shell_paths", "shell_bin") and isinstance(value, list):
            value = "\n".join(map(str, value))
        return super().convert(field, value)

    def relate(self, row: Agent, entry: Entry) -> None:
        super().relate(row, entry)
        if "fallbacks" in entry:
            row.fallbacks.all().delete()
            for order, label in enumerate(as_list("fallbacks", entry["fallbacks"])):
                Fallback.objects.create(agent=row, model=related("fallbacks", ChatModel, label), order=order)
        if "tools" in entry:
            if not isinstance(rules := entry["tools"] or {}, dict):
                raise problem("tools", _("Write a tool's name and allow, ask or deny, as in {bash: allow}."))
            row.toolrule_set.filter(group=None).delete()
            for tool, rule in rules.items():
                details = rule if isinstance(rule, dict) else {"decision": rule}
                try:
                    ToolRules().apply(ToolRule(agent=row, tool=str(tool)), details)
                except ValidationError as error:
                    raise problem(f"tools.{tool}", " ".join(error.messages)) from None

    def dump(self, row: Agent, *, secrets: bool = False) -> Entry:
        fallbacks = [str(fallback) for fallback in row.fallbacks.all()]
        tools = {
            rule.tool: {"decision": rule.decision, "approvers": str(rule.approvers)}
            if rule.approvers
            else rule.decision
            for rule in row.toolrule_set.filter(group=None).order_by("tool")
        }
        skills = row.skill_choice != Agent.SkillChoice.ALL and {row.skill_choice: row.listed_skills}
        extras = {"fallbacks": fallbacks, "tools": tools, "skills": skills}
        return super().dump(row, secrets=secrets) | {key: value for key, value in extras.items() if value}


class ToolRules(Section[ToolRule]):
    """Rules for a group, or for every agent. An agent's own are under its `tools`."""

    name = "tool_rules"
    model = ToolRule
    order = 35
    key = "tool"
    fields = ("decision", "agent", "group", "approvers")

    def rows(self) -> QuerySet[ToolRule]:
        return super().rows().exclude(group=None, agent__isnull=False)

    def find(self, entry: Entry) -> ToolRule:
        lookup = {
            "tool": super().find(entry).tool,
            "agent": related("agent", Agent, entry["agent"]) if entry.get("agent") else None,
            "group": related("group", Group, entry["group"]) if entry.get("group") else None,
        }
        return ToolRule.objects.filter(**lookup).first() or ToolRule(**lookup)
