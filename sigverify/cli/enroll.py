"""`sigverify enroll`."""

from pathlib import Path
from typing import Annotated

import typer

import sigverify
from sigverify.cli.options import Json, Model, print_json
from sigverify.formats import save


def command(
    references: Annotated[
        list[Path], typer.Argument(help="One signer's signatures; five is usual.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The template file to write.")],
    model: Model = "default",
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    json: Json = False,
) -> None:
    """Make a template from signature files.

    Only its owner can read the template.

    \b
    Example:
      sigverify enroll U1S1.TXT U1S2.TXT U1S3.TXT U1S4.TXT U1S5.TXT -o u1.template
    """
    if output.is_file() and not force:
        raise sigverify.SigverifyError(f"{output} exists: add --force to replace it")
    inks = [sigverify.read(path) for path in references]
    verifier = sigverify.load(model)
    try:
        template = verifier.enroll(inks).to_bytes()
    except sigverify.EnrollmentError as error:
        names = ", ".join(str(references[index]) for index in error.set_aside)
        raise sigverify.EnrollmentError(
            f"{error} (replace {names})" if names else str(error)
        ) from None
    save(template, output)
    if json:
        summary = {
            "template": str(output),
            "bytes": len(template),
            "references": len(inks),
            "model": verifier.name,
            "model_id": verifier.model_id,
        }
        print_json(summary)
    else:
        print(f"Wrote {output}: {len(template):,} bytes for the model {verifier.name}")
