"""A node's type names its GPUs, and the series from before it did carry on."""

import dataclasses

import pytest
from alembic import command, config
from sqlalchemy import MetaData, select

from orchestrator.dispatch.executor import Node
from orchestrator.model.codec import encode
from orchestrator.model.event import Change, Event, Verdict
from orchestrator.model.result import Result
from orchestrator.model.run import Status
from orchestrator.model.settings import SQLITE_FILE, Settings
from orchestrator.model.trial import Capacity, Needs, Order, Record
from orchestrator.store import history, schema
from orchestrator.store.database import VERSION_TABLE, open_store
from orchestrator.store.dialects import postgres_engine
from orchestrator.store.sqlite import sqlite_engine
from tests.support.command import REPOSITORY, write_files
from tests.support.local import InProcess
from tests.support.stored import new_run, stored_results
from workers.process import machine
from workers.process.machine import this_machine, without_gpus

PLAIN = without_gpus(this_machine().node_type)


@pytest.fixture
def with_cards(tmp_path_factory, monkeypatch):
    def install(*models):
        folder = tmp_path_factory.mktemp("cards")
        write_files(folder, {f"{n}/information": f"Model: \t {m}\n" for n, m in enumerate(models)})
        monkeypatch.setattr(machine, "NVIDIA_CARDS", folder)
        this_machine.cache_clear()
        return this_machine()

    yield install
    this_machine.cache_clear()
    machine.visible_gpus.cache_clear()


def test_a_type_names_each_model_once(with_cards):
    assert with_cards().node_type == PLAIN
    assert with_cards(*["NVIDIA H100 80GB HBM3"] * 4).node_type == f"{PLAIN}+nvidia-h100-80gb-hbm3"


def test_a_type_without_its_gpus_still_fits_but_keeps_to_one_model():
    executor = InProcess()
    types = ["zen3+h100", "zen3+a100", "zen3", "zen3+a100"]
    executor.nodes = [Node(str(n), "", Capacity(8, "+" in t, t)) for n, t in enumerate(types)]
    assert [node.id for node in executor.suited_to(Needs(1, 1, "zen3"))] == ["1", "3"]
    assert [node.id for node in executor.suited_to(Needs(1, 0, "zen3"))] == ["2"]
    assert [node.id for node in executor.suited_to(Needs(1, 0, "zen3+h100"))] == ["0"]


@pytest.mark.slow
def test_a_campaign_that_names_the_old_type_gets_a_series_for_each_card(with_cards, local):
    with_cards("Tesla T4")
    local.write({"main.c": "int main(void) { return 0; }"})
    local(f"""
        kind: sweep
        node_type: {PLAIN}
        program: {{sources: main.c}}
        tests: {{t: '${{exe}}'}}
        baseline: gcc -O0
        variants: gcc -O1
        timing: false
    """)
    assert {result.node_type for result in local.results} == {f"{PLAIN}+tesla-t4"}


def test_old_series_move_to_the_types_that_their_nodes_have_now(settings, tmp_path, with_cards):
    nodes = [with_cards(*cards) for cards in ((), ("Tesla T4",), ("NVIDIA A100",))]
    result = Result({"n": 2.0, "word": "ü"}, "ok", definition="d", node_type=PLAIN)
    with open_store(Settings(tmp_path / "new")) as new:
        writers = [new_run(new) for _ in nodes]
        for writer, node in zip(writers, nodes, strict=True):
            order = Order.of("function", b"", Needs(), 0)
            as_it_was = dataclasses.replace(node, node_type=PLAIN)
            writer.add_trial("", order, Record(b"", "", encode([]), "", 0, 0, as_it_was))
            writer.add_result(1, dataclasses.replace(result, trials=(order.key,)))
            writer.close(Status.COMPLETE)
        change = Change({}, "seconds", Verdict.REGRESSION, series=result.series("example"))
        history.record_review(new, writer.id, [Event("example", change, *[writer.id] * 3)])
        copy_at_revision("0002", new, settings)

    with open_store(settings) as store, store.connect() as connection:
        moved = [stored_results(store, writer)[0] for writer in writers]
        assert [each.node_type for each in moved] == [node.node_type for node in nodes]
        series = connection.scalars(select(schema.results.c.series).order_by("run")).all()
        assert series == [each.series("example") for each in moved]
        assert history.list_events(store)[0].change.series == series[-1]


def copy_at_revision(revision, source, settings):
    url = settings.database_url
    engine = postgres_engine(url) if url else sqlite_engine(settings.home / SQLITE_FILE)
    with source.connect() as theirs, engine.begin() as ours:
        alembic = config.Config(attributes={"connection": ours})
        alembic.set_main_option("script_location", str(REPOSITORY / "migrations"))
        command.upgrade(alembic, revision)
        (old := MetaData()).reflect(ours)
        for table in (each for each in old.sorted_tables if each.name != VERSION_TABLE):
            columns = schema.metadata.tables[table.name].c[tuple(table.c.keys())]
            if rows := theirs.execute(select(*columns)).mappings().all():
                ours.execute(table.insert(), rows)
    engine.dispose()
