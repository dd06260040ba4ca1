"""`sigverify verify`."""

from pathlib import Path
from typing import Annotated

import typer

import sigverify
from sigverify.cli.options import Json, describe, print_json
from sigverify.commandline import EXIT_CODES
from sigverify.verifier import OperatingPoint

MAX_TEMPLATE_BYTES = 64 * 2**20


def command(
    template: Annotated[Path, typer.Argument(help="A file that `sigverify enroll` wrote.")],
    signature: Annotated[Path, typer.Argument(help="The signature to judge.")],
    model: Annotated[
        str, typer.Option("--model", "-m", help="The model that made the template.")
    ] = "default",
    operating_point: Annotated[
        OperatingPoint, typer.Option(help="Admits 1%, 5% or 20% of skilled forgeries.")
    ] = OperatingPoint.BALANCED,
    json: Json = False,
) -> None:
    """Judge a signature file against a template. The exit code is the verdict.

    \b
    Example:
      sigverify verify u1.template U1S11.TXT --operating-point strict
    """
    with template.open("rb") as file:
        data = file.read(MAX_TEMPLATE_BYTES)
    ink = sigverify.read(signature)
    verifier = sigverify.load(model)
    try:
        enrolled = verifier.template_from_bytes(data)
    except sigverify.TemplateError as error:
        raise sigverify.TemplateError(f"{template}, with --model {model}: {error}") from None
    result = verifier.verify(enrolled, ink, operating_point)
    if json:
        print_json(result)
    else:
        print(describe(result))
    raise typer.Exit(EXIT_CODES[result.verdict])
