"""What the `sigverify` and `sigcapture` programs share: dispatch, errors and exit codes."""

import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from sigverify.errors import SigverifyError
from sigverify.verifier import Verdict

EXIT_CODES = {Verdict.ACCEPT: 0, Verdict.REJECT: 1, Verdict.RETRY: 3}
EXIT_ERROR = 2
EXIT_CODES_HELP = "Exit codes: 0 done or accept, 1 reject, 2 error, 3 retry."


def run(package: str, commands: Sequence[str], summary: str, *user_errors: type[Exception]) -> None:
    """Runs a program whose commands are modules, each with a `command` function or Typer group.

    Only the command that was asked for is imported, which keeps start-up short.
    """
    program = package.partition(".")[0]
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # They can print local variables, and so ink.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(help=summary, epilog=EXIT_CODES_HELP)(lambda: None)
    for name in [name for name in commands if [name] == sys.argv[1:2]] or commands:
        command = import_module(f"{package}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, epilog=EXIT_CODES_HELP)
        else:
            app.command(name, epilog=EXIT_CODES_HELP)(command)
    expected: tuple[type[Exception], ...] = (SigverifyError, OSError, *user_errors)
    try:
        app(prog_name=program)
    except expected as error:
        print(f"{program}: {error}", file=sys.stderr)
        sys.exit(EXIT_ERROR)
    except Exception:
        # Python's own status for a crash is 1, which a till would read as `reject`.
        sys.excepthook(*sys.exc_info())
        sys.exit(EXIT_ERROR)
