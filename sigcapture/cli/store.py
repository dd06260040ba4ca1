"""`sigcapture store`: work on the store's own files, whether or not a daemon is running."""

import getpass
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from sigcapture.admin.install.places import CREDENTIALS
from sigcapture.cli.options import ConfigFile, Json, KeyPath, State, print_json, save_new_key
from sigcapture.daemon.config import SYSTEM_STATE, Config, load_config, user_state
from sigcapture.errors import InvalidRequest, PermissionDenied
from sigcapture.evidence.keys import examiner_key, private_key_set_text
from sigcapture.store import backup as backups
from sigcapture.store import rotation
from sigcapture.store.engines.database import ADMIN_TIMEOUT
from sigcapture.store.keys import EXAMINER_KEY, STORE_KEY, KeyFile
from sigcapture.store.store import Store
from sigverify.commandline import EXIT_ERROR
from sigverify.wording import counted

_BAR_SECONDS = 0.2
_LINE_SECONDS = 5

command = typer.Typer(
    no_args_is_help=True,
    help="Back up, restore and re-encrypt the signer store.\n\nNeeds access to its files.\n\n"
    "Example: sudo sigcapture store backup signers.backup",
)


def store_settings(config: Path | None, state: Path | None, key_file: Path | None) -> Config:
    settings = load_config(config)
    if not (config or state or key_file) and _means_the_service(settings):
        raise PermissionDenied(f"this works on the files in {SYSTEM_STATE}: run it with sudo")
    state = state or Path(settings.state)
    if state.is_relative_to(SYSTEM_STATE) and os.access(CREDENTIALS, os.X_OK):
        # The keys that the running service has, rather than a file that it no longer reads.
        os.environ.setdefault("CREDENTIALS_DIRECTORY", str(CREDENTIALS))
    if os.path.isdir(state) and not os.access(state, os.X_OK):
        raise PermissionDenied(f"this works on the files in {state}: run it with sudo")
    store = settings.store
    if key_file:
        store = msgspec.structs.replace(store, key_file=str(key_file))
    return msgspec.structs.replace(settings, state=str(state), store=store)


def _means_the_service(settings: Config) -> bool:
    """On an installed till, an ordinary user with no store of their own has forgotten sudo."""
    own = user_state()
    unset = (settings.state, settings.store) == (str(own), Config().store)
    return unset and SYSTEM_STATE.is_dir() and not (own / STORE_KEY).exists()


@contextmanager
def working_on(settings: Config, task: str) -> Iterator[tuple[Store, Callable[[int, int], None]]]:
    # By default these end the process at once, which would leave a partial copy behind.
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is signal.SIG_DFL:  # Under nohup, SIGHUP stays ignored.
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    with (
        closing(Store(Path(settings.state), settings.store, timeout=ADMIN_TIMEOUT)) as store,
        _progress(task) as progress,
    ):
        yield store, progress


@contextmanager
def _progress(task: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and otherwise a line now and then. No thread draws it: workers fork."""
    console = Console(stderr=True)
    interval = _BAR_SECONDS if console.is_terminal else _LINE_SECONDS
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )
    line, shown = bar.add_task(task, total=None), time.monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal shown
        bar.update(line, completed=done, total=total)
        if time.monotonic() - shown >= interval:
            shown = time.monotonic()
            bar.refresh()
            if not console.is_terminal:
                print(f"{task}: {done:,} of {total:,} signers", file=sys.stderr)

    with bar:
        yield advance


def _report(result: object, text: str, as_json: bool, damaged: int = 0) -> None:
    if as_json:
        print_json(result)
    else:
        print(text)
    if damaged:
        typer.echo(f"sigcapture: {damaged} of the signers cannot be opened or used", err=True)
        raise typer.Exit(EXIT_ERROR)


@command.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file.")],
    config: ConfigFile = None,
    state: State = None,
    key_file: KeyPath = None,
    as_json: Json = False,
) -> None:
    """Write an encrypted copy of the store, without its keys.

    Example: sigcapture store backup monday.backup
    """
    with working_on(store_settings(config, state, key_file), "Backing up") as (store, progress):
        copied = backups.backup(store, file, getpass.getuser(), progress)
    text = (
        f"Saved {counted(copied.signers, 'signer')} in {file}. Restoring it needs the store's key."
    )
    _report(copied, text, as_json, copied.damaged)


@command.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup, from either engine.")],
    replace: Annotated[bool, typer.Option("--replace", help="Lose the present signers.")] = False,
    salvage: Annotated[bool, typer.Option("--salvage", help="Take a damaged backup.")] = False,
    config: ConfigFile = None,
    state: State = None,
    key_file: KeyPath = None,
    as_json: Json = False,
) -> None:
    """Make the store what it was at a backup, but for later erasures and audit entries.

    Put the backup's key file in place first.

    Example: sigcapture store restore monday.backup
    """
    settings = store_settings(config, state, key_file)
    Path(settings.state).mkdir(mode=0o700, parents=True, exist_ok=True)
    with working_on(settings, "Restoring") as (store, progress):
        copied = backups.restore(
            store, file, getpass.getuser(), progress, replace=replace, salvage=salvage
        )
    text = f"Restored {counted(copied.signers, 'signer')}."
    if copied.erased:
        text += f" Left out {copied.erased}, erased since the backup."
    _report(copied, text, as_json, copied.damaged)


@command.command()
def add_key(
    cards: Annotated[bool, typer.Option("--cards", help="A card key, not the store's.")] = False,
    evidence: Annotated[bool, typer.Option("--evidence", help="This till's sealing key.")] = False,
    examiner: Annotated[bool, typer.Option("--examiner", help="An examiner's key.")] = False,
    config: ConfigFile = None,
    state: State = None,
    key_file: KeyPath = None,
    as_json: Json = False,
) -> None:
    """Add a random key to a key file, making it if need be.

    New cards and sales take their newest keys at once. The store takes its newest at `rotate`.

    Example: sigcapture store add-key --cards
    """
    if cards + evidence + examiner > 1:
        raise InvalidRequest("give one of --cards, --evidence and --examiner")
    settings = store_settings(config, state, key_file)
    with working_on(settings, "Checking") as (store, _):
        keys = store.card_key_file if cards else store.key_file
        if evidence or examiner:
            keys = store.till.key_file if evidence else store.examiner_key_file
        if key_file:
            keys = KeyFile(key_file.name, store.state, str(key_file))
        elif not (evidence or examiner):
            rotation.require_not_lost(store, keys)
    keys.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    key_id = keys.add()
    sharing = "" if evidence else ", and give one to each till of a chain"
    text = f"Added key {key_id} to {keys.path}. Keep a copy{sharing}."
    _report({"key": key_id, "file": str(keys.path)}, text, as_json)


@command.command()
def export_examiner_key(
    output: Annotated[Path, typer.Option("--output", "-o", help="A new file.")],
    config: ConfigFile = None,
    state: State = None,
    key_file: KeyPath = None,
) -> None:
    """Write the default examiner's private keys, which open the ink in evidence, as a JWK Set.

    Example: sigcapture store export-examiner-key -o examiner.json
    """
    settings = store_settings(config, state, key_file)
    chosen = str(key_file) if key_file else settings.store.examiner_key_file
    secrets = KeyFile(EXAMINER_KEY, Path(settings.state), chosen).read().values()
    save_new_key(private_key_set_text(map(examiner_key, secrets)), output)


@command.command()
def rotate(
    config: ConfigFile = None, state: State = None, key_file: KeyPath = None, as_json: Json = False
) -> None:
    """Re-encrypt the store under a new key, and seal evidence with a new one.

    Old keys stay in the file, for old backups. With PostgreSQL, a credential or a key file of your
    own, run `add-key` first and give the file to every daemon.

    Example: sigcapture store rotate
    """
    settings = store_settings(config, state, key_file)
    with working_on(settings, "Re-encrypting") as (store, progress):
        alone = store.key_file.automatic and settings.store.url is None
        done = rotation.rotate(store, getpass.getuser(), progress, may_add_key=alone)
    text = f"The store is under key {done.key}; re-encrypted {counted(done.signers, 'signer')}."
    if not (alone or done.signers):
        text += " For a newer key, run `sigcapture store add-key` first."
    _report(done, text, as_json, done.damaged)


@command.command()
def retire_keys(
    config: ConfigFile = None, state: State = None, key_file: KeyPath = None, as_json: Json = False
) -> None:
    """Remove the store's old keys from the key file.

    Backups made under them can then no longer be read.

    Example: sigcapture store retire-keys
    """
    with working_on(store_settings(config, state, key_file), "Checking") as (store, progress):
        removed = rotation.retire_keys(store, progress)
    _report({"removed": removed}, f"Removed {counted(len(removed), 'old key')}.", as_json)


@command.command()
def rebuild(
    config: ConfigFile = None, state: State = None, key_file: KeyPath = None, as_json: Json = False
) -> None:
    """Rebuild each template that another model made, on all cores.

    Otherwise the daemon does so at each signer's next attempt.

    Example: sigcapture store rebuild
    """
    # Only this command needs Numba.
    from sigcapture.signers.bulk.rebuilding import rebuild
    from sigcapture.signers.templates import Templates

    settings = store_settings(config, state, key_file)
    with working_on(settings, "Rebuilding") as (store, progress):
        rebuilt, failed = rebuild(store, Templates(store, settings.policy.verifier), progress)
    text = f"Rebuilt {counted(rebuilt, 'template')}."
    _report({"rebuilt": rebuilt, "failed": failed}, text, as_json, failed)
