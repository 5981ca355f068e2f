"""Tiered Memory: short-term, long-term and archive memory for LLM applications."""

from tiered_memory.browse.browser import Browser
from tiered_memory.browse.values import Counts, Loss, Page, Record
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
    "Browser",
    "Check",
    "Context",
    "Conversation",
    "Counts",
    "Finding",
    "Health",
    "Hit",
    "InvalidInput",
    "Item",
    "Loss",
    "Memory",
    "Message",
    "NotFound",
    "OpenAIEmbedder",
    "OpenAILLM",
    "Page",
    "Policy",
    "Record",
    "Session",
    "StorageUnavailable",
    "TieredMemory",
    "TieredMemoryError",
    "TransferReport",
    "UserMemory",
]
