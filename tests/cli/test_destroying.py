import pytest


@pytest.fixture
def ana(either_store):
    ana = either_store.user("ana")
    ana.remember("Lives in Graz\x1b[2J", key="city")
    either_store.user("bo").remember("Lives in Oslo", key="city")
    return ana


@pytest.fixture(params=["forget", "erase"])
def command(request, ana):
    return [request.param, *([ana.facts()["city"].id] if request.param == "forget" else []), "--user", "ana"]


@pytest.mark.parametrize(("flags", "typed"), [((), "y\n"), (("--yes",), None)])
def test_a_yes_destroys_for_that_user_alone(run, either_store, ana, command, flags, typed):
    assert run(*command, *flags, typed=typed).code == 0

    assert ana.facts() == {}
    assert (ana.audit()[0].action, ana.audit()[0].via) == (command[0], "cli")
    assert "city" in either_store.user("bo").facts()


def test_anything_but_a_yes_destroys_nothing(run, ana, command):
    for typed in ("n\n", "\n", ""):
        result = run(*command, typed=typed)
        assert (result.code, "cannot be undone" in result.err, "\x1b" in result.err) == (1, True, False)
    without_terminal = run(*command, piped="y\n")

    assert without_terminal.code == 2
    assert "--yes" in without_terminal.err
    assert "city" in ana.facts()


def test_a_recalled_message_is_forgotten_by_its_id(run, store):
    store.user("ana").session("monday").add({"role": "user", "content": "The kettle broke"})
    (hit,) = run("recall", "kettle", "--user", "ana", "--json").json

    assert run("forget", hit["id"], "--user", "ana", typed="y\n").code == 0
    assert store.user("ana").session("monday").messages() == []


def test_another_user_s_id_or_a_mistyped_user_is_a_failure(run, ana):
    assert run("forget", ana.facts()["city"].id, "--user", "bo", "--yes").code == 1
    assert run("erase", "--user", "Ana", "--yes").code == 1
    assert "city" in ana.facts()


def test_forgetting_a_past_value_names_the_current_one_that_goes_with_it(run, ana):
    past = ana.facts()["city"]
    ana.remember("Lives in Linz", key="city")

    result = run("forget", past.id, "--user", "ana", typed="n\n")

    assert 'the active memory "Lives in Linz"' in result.err
    assert len(ana.history("city")) == 2
