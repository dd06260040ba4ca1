"""What the `sigverify` and `sigcapture` programs share: dispatch, errors and exit codes."""

import atexit
import gc
import re
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

import typer

from sigverify.errors import SigverifyError
from sigverify.verifier import Verdict
from sigverify.wording import printable

EXIT_CODES = {Verdict.ACCEPT: 0, Verdict.REJECT: 1, Verdict.RETRY: 3}
EXIT_ERROR = 2
EXIT_CODES_HELP = "Exit codes: 0 done or accept, 1 reject, 2 error, 3 retry."


def run(
    package: str,
    commands: Sequence[str],
    summary: str,
    *user_errors: type[Exception],
    epilog: str = EXIT_CODES_HELP,
) -> None:
    """Runs a program whose commands are modules, each with a `command` function or Typer group.

    Only the command that was asked for is imported, which keeps start-up short.
    """
    # Python's last garbage collection takes ten times as long as a sale, and a till waits for it.
    atexit.register(gc.freeze)
    program = package.partition(".")[0]
    expected: tuple[type[Exception], ...] = (SigverifyError, OSError, *user_errors)
    # Status 1 means `reject` to a till, but is also Python's for a crash, and Typer's for a closed
    # pipe or an abandoned prompt.
    try:
        asked = [name for name in commands if [name] == sys.argv[1:2]]
        build_app(package, asked or commands, summary, epilog)(prog_name=program)
    except SystemExit as stop:
        meant = stop.code != 1 or isinstance(stop.__context__, typer.Exit)
        sys.exit(stop.code if meant else EXIT_ERROR)
    except expected as error:
        _fail(f"{program}: {_explain(error)}")
    except Exception:
        _fail(traceback.format_exc().rstrip())


def _fail(message: str) -> None:
    """Messages quote files and devices, which could otherwise send escapes to the terminal."""
    with suppress(OSError):
        print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)
    sys.exit(EXIT_ERROR)


def build_app(
    package: str, commands: Sequence[str], summary: str, epilog: str = EXIT_CODES_HELP
) -> typer.Typer:
    """The command tree, from which the manual pages are also made."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # They can print local variables, and so ink.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )

    def show_version(asked: bool) -> None:
        if asked:
            from importlib import metadata  # Slow to import, and seldom needed.

            print(metadata.version("sigcapture"))
            raise typer.Exit

    version_flag = typer.Option(False, "--version", callback=show_version, help="Show the version.")

    @app.callback(help=summary, epilog=epilog)
    def program(version: bool = version_flag) -> None:
        pass

    for name in commands:
        command = import_module(f"{package}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, epilog=epilog)
        else:
            app.command(name, epilog=epilog)(command)
    return app


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"{error.filename}: {error.strerror}"
    # Rewords msgspec's message, which the daemon passes on, for a parameter that is out of range.
    if found := re.fullmatch(r"Expected `\w+` (.*[<>].*) - at `\$\.(\w+)`", str(error)):
        return f"{found[2].replace('_', '-')} must be {found[1]}"
    return str(error)
