"""A program written against a release keeps working: griffe compares names and signatures."""

from functools import cache
from pathlib import Path

import griffe
import pytest

ROOT = Path(__file__).parents[2]
PUBLIC_MODULES = ["tiered_memory", "tiered_memory.testing", "langchain_tiered_memory", "llama_index_tiered_memory"]
# The default policy may improve, as the deployment page explains. The presets keep their numbers.
NEW_DEFAULTS = ("Policy.cards", "Policy.card_tokens", "Policy.max_tokens", "Policy.__init__")


@cache
def loader_of(*search_paths):
    loader = griffe.GriffeLoader(search_paths=search_paths, allow_inspection=False)
    for package in (name for name in PUBLIC_MODULES if "." not in name):
        loader.load(package)
    return loader


def public_part(module_name, search_paths):
    """What `__all__` lists. To griffe, every submodule with no underscore would be public as well."""
    module = loader_of(*search_paths).modules_collection[module_name]
    for name, member in module.members.items():
        member.public = name in module.exports
    return module


def breaks(module_name, old_paths, new_paths):
    found = griffe.find_breaking_changes(public_part(module_name, old_paths), public_part(module_name, new_paths))
    return [each.explain() for each in found if not is_new_default(each)]


def is_new_default(breakage):
    kinds = (griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE, griffe.BreakageKind.PARAMETER_CHANGED_DEFAULT)
    return breakage.kind in kinds and breakage.obj.path.endswith(NEW_DEFAULTS)


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_nothing_that_a_release_offered_is_gone_or_changed(release, module_name):
    assert breaks(module_name, release.search_paths, [ROOT / "shared", ROOT]) == []


def test_the_check_sees_what_is_missing(release):
    backwards = "\n".join(breaks("tiered_memory", [ROOT / "shared", ROOT], release.search_paths))

    assert "turn_tokens" in backwards
