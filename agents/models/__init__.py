from agents.models.agent import Agent, Fallback, Mode, ToolRule
from agents.models.conversation import Attachment, Chat, Conversation, Message, Role, Space
from agents.models.extensions import McpGrant, Plugin
from agents.models.people import Person, Token
from agents.models.provider import ChatModel, Provider
from agents.models.records import Approval, AuditEvent, ModelCall, Retention
from agents.models.skill import Skill, SkillFile, SkillProposal
from agents.models.turn import PendingCommand, Process, Turn
from agents.models.usage import Budget, HourlyCount, ProviderSeat, Tally

__all__ = [
    "Agent",
    "Approval",
    "Attachment",
    "AuditEvent",
    "Budget",
    "Chat",
    "ChatModel",
    "Conversation",
    "Fallback",
    "HourlyCount",
    "McpGrant",
    "Message",
    "Mode",
    "ModelCall",
    "PendingCommand",
    "Person",
    "Plugin",
    "Process",
    "Provider",
    "ProviderSeat",
    "Retention",
    "Role",
    "Skill",
    "SkillFile",
    "SkillProposal",
    "Space",
    "Tally",
    "Token",
    "ToolRule",
    "Turn",
]
