import os

import pytest


@pytest.fixture(autouse=True)
def no_cloud_settings(monkeypatch, tmp_path):
    """No client may find a developer's credentials, or ask a metadata service for any."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "ANTHROPIC_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))


@pytest.fixture(autouse=True)
def callable_message_param(monkeypatch):
    """llama-index-llms-anthropic 0.12 builds its dicts by calling this type, which anthropic 2 has made a union."""
    monkeypatch.setattr("llama_index.llms.anthropic.utils.MessageParam", dict)
