"""Tiered Memory: short-term, long-term and archive memory for LLM applications."""

from tiered_memory.errors import InvalidInput, NotFound, StorageUnavailable, TieredMemoryError
from tiered_memory.memory import TieredMemory
from tiered_memory.models.openai import OpenAIEmbedder, OpenAILLM
from tiered_memory.policy import Policy
from tiered_memory.session import Session
from tiered_memory.transfer.report import TransferReport
from tiered_memory.types import AuditEntry, Check, Context, Conversation, Finding, Health, Hit, Item, Memory, Message
from tiered_memory.user import UserMemory

__all__ = [
    "AuditEntry",
    "Check",
    "Context",
    "Conversation",
    "Finding",
    "Health",
    "Hit",
    "InvalidInput",
    "Item",
    "Memory",
    "Message",
    "NotFound",
    "OpenAIEmbedder",
    "OpenAILLM",
    "Policy",
    "Session",
    "StorageUnavailable",
    "TieredMemory",
    "TieredMemoryError",
    "TransferReport",
    "UserMemory",
]
