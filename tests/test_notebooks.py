"""The notebooks run as they are, with the real local embedder."""

import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
# Each of these can be printed only if memory put it into the model's request.
SHOWN = {
    "1_langchain_shop_assistant": ["] Lives in Graz", "[human] Which crampons would suit my boots?"],
    "2_llama_index_chat_over_documents": ["] Allergic to peanuts", "user: Nine guests"],
    "3_agent_handover": ["[tool] Graz to Vienna", "] Booking K7Q2"],
    "4_inside_the_tiers": ["] user: The bed by the north wall", "] Allergic to mustard"],
    "5_langgraph_support_team": ["] Lives in Graz", "(shared, from handbook)", "] Lives in Cork"],
}


def printed_by(name):
    notebook, kernel = nbformat.read(FOLDER / f"{name}.ipynb", 4), AsyncKernelManager(kernel_name="python3")
    kernel.kernel_spec.argv[0] = sys.executable
    NotebookClient(notebook, km=kernel, timeout=240).execute(cwd=str(FOLDER), cleanup_kc=True)
    return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.ipynb")))
def test_a_notebook_runs_with_no_key_and_shows_memory_at_work(name):
    printed = printed_by(name)

    assert [text for text in SHOWN[name] if text not in printed] == []


def test_a_configured_model_replaces_the_script_in_both_frameworks(openai_server, monkeypatch):
    monkeypatch.setenv("TIERED_MEMORY_LLM", "openai:served")
    openai_server.default_reply = '{"memories": []}'

    printed = printed_by("3_agent_handover")

    assert 'LangChain (served): {"memories"' in printed and 'LlamaIndex (served): {"memories"' in printed
    assert "scripted" not in printed and not openai_server.rejected


@pytest.mark.parametrize("name", SHOWN)
def test_a_saved_notebook_has_its_outputs_and_no_errors_or_paths(name):
    cells = [cell for cell in nbformat.read(FOLDER / f"{name}.ipynb", 4).cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]

    assert all(cell.execution_count for cell in cells)
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
    assert "site-packages" not in str(outputs)
