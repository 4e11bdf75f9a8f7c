"""Dagster's history, written over connections that are kept open."""

import sqlite3
from contextlib import closing
from unittest import mock

import dagster as dg
import pytest
import sqlalchemy
from dagster._core.test_utils import create_run_for_test

from eps_dagster.resources.instance import dagster_home, open_instance
from tests.support.processes import wait_for


def logged_run(instance):
    run = create_run_for_test(instance)
    instance.report_engine_event("first", run)
    return run


def test_a_copied_log_is_the_one_that_dagster_makes(lab):
    def layout(instance):
        path = instance.event_log_storage.path_for_shard(logged_run(instance).run_id)
        queries = (
            "select sql from sqlite_master order by name",
            "select * from alembic_version",
            "select count(*) from event_logs",
            "pragma journal_mode",
        )
        with closing(sqlite3.connect(path)) as database:
            return [database.execute(query).fetchall() for query in queries]

    with open_instance(lab.store) as instance:
        ours = [layout(instance) for _ in range(2)]
    with dg.DagsterInstance.from_config(str(dagster_home(lab.store))) as plain:
        assert ours == [layout(plain)] * 2


def test_the_ui_sees_an_event_while_the_run_goes_on(lab):
    seen = []
    with (
        open_instance(lab.store) as instance,
        dg.DagsterInstance.from_config(str(dagster_home(lab.store))) as ui,
    ):
        run = logged_run(instance)
        ui.watch_event_logs(run.run_id, None, lambda event, _: seen.append(event.message))
        instance.report_engine_event("second", run)
        wait_for(lambda: "second" in seen, "the event")


@pytest.mark.parametrize("pool", [sqlalchemy.NullPool, sqlalchemy.QueuePool])
@pytest.mark.parametrize("error", [KeyboardInterrupt, dg.DagsterExecutionInterruptedError])
def test_ctrl_c_as_a_connection_is_returned_logs_no_traceback(lab, caplog, pool, error):
    connection = pool(lambda: mock.Mock(**{"rollback.side_effect": error})).connect()

    with open_instance(lab.store), pytest.raises(error):
        connection.close()

    assert not [record for record in caplog.records if record.exc_info]
