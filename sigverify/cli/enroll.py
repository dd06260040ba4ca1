"""`sigverify enroll`."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

import sigverify


def command(
    references: Annotated[
        list[Path], typer.Argument(help="One signer's signatures; five is usual.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The template file to write.")],
    model: Annotated[str, typer.Option("--model", "-m", help="A name or a folder.")] = "default",
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON summary.")] = False,
) -> None:
    """Makes a template from signature files. Only its owner can read the template.

    \b
    Example:
      sigverify enroll U1S1.TXT U1S2.TXT U1S3.TXT U1S4.TXT U1S5.TXT -o u1.template
    """
    from sigverify.formats import save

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
        print(msgspec.json.encode(summary).decode())
    else:
        print(f"Wrote {output}: {len(template):,} bytes for the model {verifier.name}")
