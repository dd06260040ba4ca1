import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sigcapture.errors import (
    ConfigurationError,
    NoSuchSigner,
    StoreUnavailable,
)
from sigcapture.store import migrations, schema
from sigcapture.store.engines.database import Mode
from sigverify import Picture, Signature
from tests.sigcapture.signers.shop import genuine, scribble


@pytest.mark.parametrize("pattern", ["signers.db*", "signers.db", "signers.db-wal"])
def test_no_write_is_acknowledged_once_the_files_are_moved(sqlite_shop, plain, tmp_path, pattern):
    till = sqlite_shop.till()
    till.enroll("Ada", [genuine()])
    moved = [path.rename(tmp_path / path.name) for path in sqlite_shop.state.glob(pattern)]
    with pytest.raises(StoreUnavailable, match="moved"):
        till.enroll("Bo", [genuine()])
    if pattern != "signers.db-wal":  # Closing the store wrote that one into the main file.
        assert "moved" in till.health().reason
        assert not (sqlite_shop.state / "signers.db").exists()
        for path in moved:
            path.rename(sqlite_shop.state / path.name)
    till.enroll("Cy", [genuine()])
    till.close()
    assert [entry.signer for entry in sqlite_shop.till().signers()] == ["Ada", "Cy"]


def test_every_kind_of_ink_comes_back_exactly(shop, plain):
    ink = genuine()
    flags = {"rate": 133.0, "hover": True, "scale_known": False, "lost": 1, "longest_loss": 0.01}
    signature = Signature(ink.t, ink.x, ink.y, ink.x > ink.x.mean(), starts=[0, 9], **flags)
    # So that a field added to Signature cannot be lost unnoticed.
    assert set(vars(signature)) == {"t", "x", "y", "contact", "pressure", "starts", *flags}
    picture = Picture(np.arange(60, dtype=np.uint8).reshape(6, 10).T)
    till = shop.till()
    till.enroll("Ada", [signature, ink, signature.shape(), picture])
    for given, kept in zip(
        [signature, ink, signature.shape(), picture], till.export("Ada"), strict=True
    ):
        assert type(kept) is type(given)
        np.testing.assert_equal(vars(kept), vars(given))


def test_the_files_are_private_and_hold_nothing_in_the_clear(sqlite_shop, plain):
    till, references, ink = sqlite_shop.till(), sqlite_shop.references(), genuine()
    till.enroll("Ada Lovelace", references)
    till.sign(ink, "Ada Lovelace", request_id="sale 12345")
    on_disk = sqlite_shop.bytes_on_disk()
    assert b"cashier" in on_disk
    for secret in b"Lovelace", b"sale 12345", plain.TEMPLATE, ink.x[9], references[0].x[9]:
        assert bytes(secret.data if isinstance(secret, np.floating) else secret) not in on_disk
    assert {path.stat().st_mode & 0o777 for path in sqlite_shop.state.iterdir()} == {0o600}


def test_erasing_leaves_not_even_ciphertext_in_the_files(sqlite_shop, plain):
    till = sqlite_shop.till()
    for number in range(60):
        till.enroll(str(number), [scribble(0.9, 40 + 7 * number)])
        till.sign(genuine(), str(number // 2))

    def sealed():
        with closing(sqlite3.connect(sqlite_shop.state / "signers.db")) as raw:
            query = "SELECT sealed FROM items"
            return {value for (value,) in raw.execute(query)}

    before, on_disk = sealed(), sqlite_shop.bytes_on_disk()
    assert sum(value[2:18] in on_disk for value in before) > 0.9 * len(before)
    for number in range(0, 60, 2):
        till.erase(str(number))
    gone, on_disk = before - sealed(), sqlite_shop.bytes_on_disk()
    assert len(gone) > 90
    assert not [value for value in gone if value[-12:] in on_disk or value[2:18] in on_disk]
    with pytest.raises(NoSuchSigner):
        till.erase("0")


def test_records_are_bound_to_their_signer(shop, till):
    till.enroll("Mallory", shop.references())
    with shop.store().transaction(Mode.READ) as tx:
        ada, mallory = tx.vault.tag("Ada"), tx.vault.tag("Mallory")
    shop.execute(schema.items.delete().where(schema.items.c.tag == ada))
    shop.execute(schema.items.update().where(schema.items.c.tag == mallory).values(tag=ada))
    with pytest.raises(StoreUnavailable, match="tampered"):
        till.sign(genuine())
    till.erase("Ada")
    till.enroll("Ada", shop.references())
    assert till.sign(genuine()).verdict == "accept"


def test_a_damaged_template_is_rebuilt_and_a_damaged_signer_hides_no_other(shop, till):
    shop.execute(schema.items.update().where(schema.items.c.kind == 3).values(sealed=b"\1" * 50))
    assert till.sign(genuine()).verdict == "accept"
    shop.execute(schema.signers.update().values(sealed=b""))
    till.enroll("Bo", shop.references())
    assert [entry.signer for entry in till.signers()] == ["Bo"]
    assert len(till.audit()) == 3
    till.erase("Ada")


def test_a_damaged_file_is_an_error_and_is_left_alone(sqlite_shop):
    sqlite_shop.till().close()
    (sqlite_shop.state / "signers.db").write_bytes(b"not a database" * 500)
    with pytest.raises(StoreUnavailable, match="file is not a database"):
        sqlite_shop.till()
    assert sqlite_shop.bytes_on_disk() == b"not a database" * 500


def test_the_migrations_give_the_schema_that_the_code_expects(shop):
    shop.state.mkdir()
    with shop.store().database.transaction(Mode.EXCLUSIVE) as connection:
        migrations.upgrade(connection)
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == migrations.HEAD
        assert compare_metadata(context, schema.metadata) == []


def test_a_store_from_a_newer_release_is_refused(shop, till):
    with shop.store().database.transaction(Mode.EXCLUSIVE) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConfigurationError, match="newer sigcapture"):
        shop.till()
    with pytest.raises(ConfigurationError, match="newer sigcapture"):
        till.sign(genuine())  # A till of the chain that was running all along.


def test_only_requests_are_in_the_index_of_requests(shop, till):
    query = "SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema() AND indexname"
    query = query if shop.url else "SELECT sql FROM sqlite_master WHERE name"
    with shop.store().database.transaction(Mode.READ) as connection:
        index = connection.exec_driver_sql(f"{query} = 'audit_by_request'").scalar()
    assert "request IS NOT NULL" in index


def test_a_sqlite_till_needs_no_postgres_driver(tmp_path):
    code = f"""
import pathlib, sys
from sigcapture.store.store import *
Store(pathlib.Path({str(tmp_path)!r}), StoreSettings()).open()
assert "psycopg" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_writer_that_is_stuck_gives_others_an_error(sqlite_shop):
    store = sqlite_shop.till() and sqlite_shop.store(timeout=0.01)
    with (
        store.transaction(Mode.WRITE),
        pytest.raises(StoreUnavailable, match="locked"),
        store.transaction(Mode.WRITE),
    ):
        pass


def test_postgres_does_not_try_to_compress_sealed_values(shop, till):
    if not shop.url:
        pytest.skip("SQLite never does")
    query = """SELECT attstorage FROM pg_attribute
        WHERE attname = 'sealed' AND attrelid IN ('items'::regclass, 'held'::regclass)"""
    with shop.store().database.transaction(Mode.READ) as connection:
        assert connection.exec_driver_sql(query).scalars().all() == ["e", "e"]


def test_a_transaction_holds_its_locks_from_the_start(shop, till):
    store, other = shop.store(), shop.store(timeout=1.05 if shop.url else 0.01)
    other.open()
    for signer in "Ada", None:  # A guest's sale needs only the till's audit chain.
        with (
            store.sale_transaction("Ada"),
            pytest.raises(StoreUnavailable, match="lock"),
            other.signer_transaction(signer) if signer else other.sale_transaction(None),
        ):
            pass
