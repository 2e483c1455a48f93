import factory
from django.contrib.auth.models import Group

from agents.models import Agent, ChatModel, Person, Provider
from bots.models import Bot

PASSWORD = "correct horse battery"


class PersonFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Person
        skip_postgeneration_save = True

    class Params:
        admin = factory.Trait(is_staff=True, is_superuser=True)

    username = factory.Sequence(lambda n: f"person{n}")
    password = factory.django.Password(PASSWORD)

    @factory.post_generation
    def groups(self, create, names):
        self.groups.set([group(name) for name in names or ()])


def group(name):
    return Group.objects.get_or_create(name=name)[0]


class ProviderFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Provider

    name = factory.Sequence(lambda n: f"provider{n}")
    preset = "custom-openai"
    base_url = "http://127.0.0.1:9/v1"


class ChatModelFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = ChatModel

    provider = factory.SubFactory(ProviderFactory)
    name = "big"
    vision = True


class AgentFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Agent

    name = factory.Sequence(lambda n: f"agent{n}")
    model = factory.SubFactory(ChatModelFactory)


class BotFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Bot

    name = factory.Sequence(lambda n: f"bot{n}")
    agent = factory.SubFactory(AgentFactory)
