from tiered_memory import tools
from tiered_memory.cli.mcp_tools import Tools


def test_a_key_that_a_model_spells_anew_supersedes_the_old_value(sqlite_memory):
    ana = sqlite_memory.user("ana")
    Tools(ana, []).remember("Use npm", key="package_manager")
    Tools(ana, []).remember("Use pnpm", key="Package Manager")
    tools.remember(ana, "Use bun", key="packageManager")
    tools.remember(ana, "Knows C", key="skill:c")
    tools.remember(ana, "Knows C++", key="skill:c++")

    known = {key: each.text for key, each in ana.facts().items()}
    assert known == {"package_manager": "Use bun", "skill:c": "Knows C", "skill:c++": "Knows C++"}
