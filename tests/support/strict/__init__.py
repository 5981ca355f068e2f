"""Loopback servers that speak each provider's protocol, and refuse with status 400 what that provider refuses.

with Claude() as server:
    server.plan(2, 1)       # the next replies call two tools, then one; after that the model answers
    ...                     # server.root, .requests, .rejected
"""

from tests.support.strict.chat import Chat, DeepSeek, GeminiChat, Gemma, OpenRouter
from tests.support.strict.claude import Bedrock, Claude
from tests.support.strict.gemini import Gemini
from tests.support.strict.responses import Responses

__all__ = ["Bedrock", "Chat", "Claude", "DeepSeek", "Gemini", "GeminiChat", "Gemma", "OpenRouter", "Responses"]
