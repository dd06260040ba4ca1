"""Whoever can write to the database, but has no key, cannot hide what they did."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from sigcapture.errors import SignerLocked, StoreUnavailable
from sigcapture.signers.upkeep import DAY
from sigcapture.store.backup import backup, restore
from sigcapture.store.engines.database import Mode
from sigcapture.store.rotation import retire_keys, rotate
from sigcapture.store.schema import audit, cards, erasures, marks, signers, used
from sigcapture.store.tables import checking
from tests.sigcapture.signers.shop import Shop, doubtful, forged


@pytest.fixture(autouse=True)
def short_statements(monkeypatch):
    """So that these few entries are read in several ranges, as a long trail is."""
    monkeypatch.setattr(checking, "_ENTRIES_A_STATEMENT", 3)


def quietly(done, total):
    pass


def rows(shop, table):
    with shop.store().transaction(Mode.READ) as tx:
        query = select(*(column.label(column.key) for column in table.c))
        return [
            dict(row)
            for row in tx.connection.execute(query.order_by(*table.primary_key)).mappings()
        ]


def put_back(shop, table, saved):
    shop.execute(table.delete())
    shop.execute(table.insert().values(saved))


def problems(till):
    result = till.check()
    assert result.valid == (not result.problems)
    return [(each.entry, each.problem) for each in result.problems]


@pytest.fixture
def busy(till):
    """Five entries."""
    for number in range(4):
        till.sell(doubtful(), str(number), request_id=str(number))
    assert (problems(till), till.check().entries) == ([], 5)
    return till


@pytest.mark.parametrize("entry", [1, 3, 5])
def test_a_change_to_any_column_is_found(shop, busy, entry):
    saved = rows(shop, audit)[entry - 1]
    others = {float: 7.0, int: 77, str: "other", bytes: b"other"}
    store = shop.store()

    def update(**values):
        with store.database.transaction(Mode.EXCLUSIVE) as connection:
            connection.execute(audit.update().filter_by(id=entry).values(values))

    for column in list(audit.c)[1:]:
        update(**{column.key: others[column.type.python_type]})
        assert entry in dict(problems(busy)), column.key
        update(**{column.key: saved[column.key]})
    assert problems(busy) == []


@pytest.mark.parametrize("entry", [1, 3, 5])
def test_a_removed_entry_is_found_also_after_further_sales(shop, busy, entry):
    shop.execute(audit.delete().filter_by(id=entry))
    for _ in range(2):
        [(_, problem)] = problems(busy)
        assert "1 entry was removed" in problem
        busy.sell(doubtful())


@pytest.mark.parametrize("change", [{}, {"number": 6}, {"chain": None}, {"chain": b"new"}])
def test_an_inserted_entry_is_found(shop, busy, change):
    shop.execute(audit.insert().values(rows(shop, audit)[2] | {"id": 99} | change))
    [(_, problem)] = problems(busy)
    assert "inserted" in problem


def test_an_entry_moved_out_of_order_is_found(shop, busy):
    shop.execute(audit.update().filter_by(id=2).values(id=99))
    assert problems(busy) == [(99, "it was moved out of order")]


def test_winding_the_whole_trail_back_is_found(shop, busy):
    saved = {table: rows(shop, table) for table in (audit, marks)}
    busy.sell(forged())
    for table in saved:
        put_back(shop, table, saved[table])
    assert "from the end" in problems(busy)[0][1]
    busy.unlock("Ada")
    (shop.state / "audit.head").unlink()  # As another till sees it.
    assert "removed before it" in problems(busy)[0][1]


def test_retention_cannot_be_tricked_into_excusing_a_gap(shop, busy):
    shop.execute(audit.update().where(audit.c.id <= 3).values(time=0.0))
    shop.now += 2 * DAY
    shop.till().maintain()
    assert "3 entries were removed" in problems(busy)[0][1]


def test_a_lock_cannot_be_lifted_unnoticed(shop, till):
    unlocked = rows(shop, signers)
    for _ in range(3):
        till.sell(forged())
    shop.execute(signers.update().values(rejections=0, locked_until=0))
    with pytest.raises(SignerLocked):
        till.sign(doubtful())
    assert "edited" in problems(till)[0][1]
    put_back(shop, signers, unlocked)
    for _ in range(2):  # Nor does the forger's next success hide it.
        [(entry, problem)] = problems(till)
        assert (entry, "3 rejections" in problem) == (4, True)
        assert till.sign(doubtful()).verdict == "accept"


def test_an_undone_revocation_is_found(shop, till):
    till.revoke_card("Ada", "0123456789abcdef")
    assert problems(till) == []
    shop.execute(cards.delete())
    assert "revocation" in problems(till)[0][1]


def test_a_forgotten_erasure_is_found(shop, till):
    till.erase("Ada")
    assert problems(till) == []
    shop.execute(erasures.delete())
    assert "erasure" in problems(till)[0][1]


@pytest.mark.parametrize("edit", ["one removed", "one replaced", "all removed"])
def test_a_forgotten_signature_is_found_also_after_further_sales(shop, busy, edit):
    one = used.c.digest == rows(shop, used)[0]["digest"]
    edits = {
        "one removed": used.delete().where(one),
        "one replaced": used.update().where(one).values(digest=bytes(16)),
        "all removed": used.delete(),
    }
    shop.execute(edits[edit])
    for _ in range(2):
        [(_, problem)] = problems(busy)
        assert "used was edited" in problem
        busy.sell(doubtful())


def test_signatures_used_since_a_backup_are_no_fault_after_its_restore(shop, till, tmp_path):
    backup(shop.store(), tmp_path / "saved", "admin", quietly)
    till.sell(doubtful())
    restore(shop.store(), tmp_path / "saved", "admin", quietly, replace=True, salvage=False)
    assert (problems(till), len(rows(shop, used))) == ([], 4)


def test_a_repeated_request_cannot_be_told_something_else(shop, till):
    till.sign(forged(), request_id="verify")
    first = till.sell(forged(), request_id="sign")
    shop.execute(audit.update().values(verdict="accept"))
    with pytest.raises(StoreUnavailable, match="changed"):
        till.prepare("Ada", "verify")
    again = till.sell(None, request_id="sign")
    assert (again.verdict, again.evidence) == ("reject", first.evidence)


def test_the_chain_holds_through_a_stores_whole_life(shop, busy, tmp_path):
    till, key = busy, shop.store().key_file.path
    first_keys = till.registry.sealer.key_set()
    with Shop(tmp_path / "other", shop.url) as other:
        tills = [till, other.till(key_file=str(key), till="south")] if shop.url else [till]
        steps = [
            lambda: till.enroll("Bo", shop.references()),
            lambda: till.sign(forged(), "Bo"),
            lambda: backup(shop.store(), tmp_path / "saved", "admin", quietly),
            lambda: till.sign(forged(), "Bo"),
            lambda: rotate(shop.store(), "admin", quietly, may_add_key=True),
            lambda: shop.till(audit_entries=6).maintain(),
            lambda: restore(
                shop.store(), tmp_path / "saved", "admin", quietly, replace=True, salvage=False
            ),
            lambda: till.sign(forged(), "Bo"),
            lambda: till.erase("Bo"),
            lambda: retire_keys(shop.store(), quietly),
            lambda: shop.till(audit_days=2).maintain(),
        ]
        for number, step in enumerate(steps):
            shop.now += DAY
            step()
            for each in tills:
                each.sell(forged(), signer=None)
                assert problems(each) == [], number
        assert len(till.audit()) < 10
        key_set = tills[-1].registry.sealer.key_set()
        assert first_keys[10:-2] in key_set and key_set.count("kid") == 1 + len(tills)


def test_a_restore_into_a_lost_store_starts_a_sound_chain(sqlite_shop, plain, tmp_path):
    shop = sqlite_shop
    (till := shop.till()).enroll("Ada", shop.references())
    backup(shop.store(), tmp_path / "saved", "admin", quietly)
    till.sell(forged())
    shop.close()
    for path in shop.state.glob("signers.db*"):
        path.unlink()
    (till := shop.till()).sell(forged())  # Into a new, empty store.
    restore(shop.store(), tmp_path / "saved", "admin", quietly, replace=False, salvage=False)
    till.sell(forged())
    assert (problems(till), till.check().entries) == ([], 4)


def test_a_restore_hides_nothing(shop, busy, tmp_path):
    backup(shop.store(), tmp_path / "saved", "admin", quietly)
    shop.execute(audit.delete().filter_by(action="backup"))
    restore(shop.store(), tmp_path / "saved", "admin", quietly, replace=True, salvage=False)
    assert "removed" in problems(busy)[0][1]


def test_any_mixture_of_edits_is_found(sqlite_shop, plain):
    shop, till = sqlite_shop, sqlite_shop.till()
    for _ in range(6):
        till.sell(doubtful(), signer=None)
    saved, store = rows(shop, audit), shop.store()

    @settings(max_examples=40, derandomize=True, deadline=None)
    @given(st.lists(st.sampled_from(saved), max_size=8))
    @example(saved)
    def check(kept):
        with store.database.transaction(Mode.EXCLUSIVE) as connection:
            connection.execute(audit.delete())
            for number, row in enumerate(kept, 1):
                connection.execute(audit.insert().values(row | {"id": number}))
        assert till.check().valid == (kept == saved)

    check()
