from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from agents.models import Agent, ChatModel
from agents.profile import profile_of
from mozi_site import installation
from mozi_site.management.base import BaseCommand


class Command(BaseCommand):
    help = "List the configured models. Prices are per million tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print JSON")

    def handle(self, **options: Any) -> None:
        installation.migrate()
        used = {
            agent.name: {target.label for target in profile_of(agent.pk).targets_from("")}
            for agent in Agent.objects.order_by("name")
        }
        models = [
            {
                "model": str(model),
                "context_window": model.target.context_window,
                "vision": model.target.vision,
                "input_price": None if model.input_price is None else float(model.input_price),
                "output_price": None if model.output_price is None else float(model.output_price),
                "agents": [name for name, labels in used.items() if str(model) in labels],
            }
            for model in ChatModel.objects.select_related("provider").order_by("provider__name", "name")
        ]
        if options["json"]:
            self.write_json(models)
        elif models:
            self.write_table(
                [_("Model"), _("Context"), _("Images"), _("Input price"), _("Output price"), _("Agents")],
                [_cells(model) for model in models],
            )
        else:
            self.stdout.write(_("There are no models. Run: mozi onboard"))


def _cells(model: dict[str, Any]) -> list[object]:
    prices = [model["input_price"], model["output_price"]]
    vision = _("yes") if model["vision"] else _("no")
    return [model["model"], f"{model['context_window']:,}", vision, *prices, ", ".join(model["agents"])]
