"""Screening's queries, on both databases."""

import json

from sqlalchemy import update

from skillbound.core.access import Actor
from skillbound.core.advisories import Record
from skillbound.core.paging import Paging
from skillbound.store import advisories as stored
from skillbound.store import namespaces, resolutions, waivers
from skillbound.workers import advisories, name_screen, threat_screen, trust_screen
from support.closures import MemoryCatalogue
from support.osv import record


def holding(package):
    catalogue = MemoryCatalogue()
    catalogue.package(package)
    catalogue.skill("tool", toml=f'[dependencies]\npypi = ["{package}"]')
    return catalogue.resolver("tool").newest()


def test_name_is_found_appealed_and_waived(storage):
    first, second = holding("ledger-toolkit"), holding("ledger-tolkit")
    with storage.database.write() as connection:
        namespaces.create(connection, "t")
        for dossier in (first, second):
            name_screen.remember(connection, dossier.closure, "ann")
        assert threat_screen.concerns(connection, first) == []
        [found] = threat_screen.concerns(connection, second)
        blocked = trust_screen.score(connection, second, [found]).score
        waivers.appeal(connection, found, 1, "t/tool", "ours", "ann")
        waivers.add(connection, found, "agreed", "admin", 600)
        refusals, concerns = threat_screen.screen(connection, second)
        assert (refusals, concerns[0].state) == ([], "waived")
        assert trust_screen.score(connection, second, concerns).score > blocked
        ann = Actor("ann", roles={"t": "publisher"}, scope="publish")
        assert [appeal.answer for appeal in waivers.appeals_for(connection, ann, Paging(), closed=True).items] == [
            "agreed"
        ]


def test_load_whose_sender_went_away_is_ended_by_the_schedule(storage):
    text = json.dumps(record("MAL-1", "pypi:library", "introduced 0"))
    advisories.load(storage.database, [Record("a.json", text)], "admin")
    with storage.database.write() as connection:
        assert [refusal.code for refusal in threat_screen.refusals(connection, holding("library"))] == [
            "malicious-package"
        ]
        connection.execute(update(stored.advisory_backlog).values(at=0))
        before = resolutions.epoch(connection)
    advisories.keep_current(storage, print)
    with storage.database.read() as connection:
        assert (resolutions.epoch(connection), stored.unsettled_since(connection)) == (before + 1, None)
