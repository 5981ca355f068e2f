"""The real client libraries, each with dummy credentials and a strict server on loopback as its only endpoint."""

import boto3
import openai
from botocore.config import Config
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from llama_index.core.base.llms.types import ChatMessage
from llama_index.llms.anthropic import Anthropic
from llama_index.llms.openai_like import OpenAILike

KEY = "dummy"


def plain_openai(server):
    return openai.OpenAI(base_url=server.url, api_key=KEY, max_retries=0)


def langchain_openai(server, kind=ChatOpenAI, **options):
    return kind(model="any", base_url=server.url, api_key=KEY, max_retries=0, **options)


def langchain_responses(server, **options):
    return langchain_openai(server, use_responses_api=True, **options)


def langchain_deepseek(server):
    return langchain_openai(server, _ChatWithReasoning)


def langchain_anthropic(server, **options):
    return ChatAnthropic(model="claude-opus-5-5", base_url=server.root, api_key=KEY, max_retries=0, **options)


def langchain_gemini(server, **options):
    return ChatGoogleGenerativeAI(
        model="gemini-3-pro-preview", base_url=server.root, api_key=KEY, vertexai=False, max_retries=1, **options
    )


def langchain_bedrock(server, **options):
    session = boto3.Session(aws_access_key_id=KEY, aws_secret_access_key=KEY, region_name="us-east-1")
    config = Config(retries={"total_max_attempts": 1}, proxies={})
    runtime = session.client("bedrock-runtime", endpoint_url=server.root, config=config)
    control = session.client("bedrock", endpoint_url=server.root, config=config)
    return ChatBedrockConverse(
        model="anthropic.claude-opus-5-5", client=runtime, bedrock_client=control, region_name="us-east-1", **options
    )


def llama_index_openai(server, kind=OpenAILike):
    abilities = {"is_chat_model": True, "is_function_calling_model": True, "context_window": 100_000}
    return kind(model="any", api_base=server.url, api_key=KEY, max_retries=0, **abilities)


def llama_index_deepseek(server):
    return llama_index_openai(server, _OpenAILikeWithReasoning)


def llama_index_anthropic(server, **options):
    server.seals_thinking = False  # this client drops redacted blocks, with or without a memory
    return Anthropic(model="claude-opus-5-5", base_url=server.root, api_key=KEY, max_retries=0, **options)


class _ChatWithReasoning(ChatOpenAI):
    """`ChatOpenAI` neither reads nor sends these fields. Clients that do keep them in `additional_kwargs`."""

    def _create_chat_result(self, response, generation_info=None):
        result = super()._create_chat_result(response, generation_info)
        result.generations[0].message.additional_kwargs |= response.choices[0].message.model_extra
        return result

    def _get_request_payload(self, input_, **options):
        payload = super()._get_request_payload(input_, **options)
        for sent, message in zip(payload["messages"], self._convert_input(input_).to_messages(), strict=True):
            sent |= {name: value for name, value in message.additional_kwargs.items() if name.startswith("reasoning_")}
        return payload


class _OpenAILikeWithReasoning(OpenAILike):
    """`OpenAILike` sends these fields only from a message that has its tool calls in `additional_kwargs` alone."""

    async def achat(self, messages, **options):
        response = await super().achat(messages, **options)
        reply = response.raw.choices[0].message
        fields = reply.model_extra | ({"tool_calls": reply.tool_calls} if reply.tool_calls else {})
        response.message = ChatMessage(role="assistant", content=reply.content, additional_kwargs=fields)
        return response
