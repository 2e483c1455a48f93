from mozi_site.management.commands import stop


class Command(stop.Command):
    help = "The same as stop."
