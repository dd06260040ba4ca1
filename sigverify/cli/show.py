from pathlib import Path
from typing import Annotated

import msgspec
import typer

import sigverify
from sigverify import formats
from sigverify.errors import FormatError
from sigverify.verifier import OperatingPoint


def command(
    signature: Annotated[Path, typer.Argument(help="The signature in question.")],
    references: Annotated[list[Path], typer.Argument(help="The signer's references.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The picture to write: .svg or .png.")
    ],
    model: Annotated[str, typer.Option("--model", "-m", help="A name or a folder.")] = "default",
    operating_point: Annotated[
        OperatingPoint, typer.Option(help="For the verdict in the caption.")
    ] = OperatingPoint.BALANCED,
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Draws a signature beside its references, coloured where it departs from them.

    The exit code is 0 whatever the verdict.

    \b
    Example:
      sigverify show U1S21.TXT U1S[1-5].TXT -o comparison.png
    """
    from sigverify.formats.comparison import Comparison

    draw = {".svg": Comparison.svg, ".png": Comparison.png}.get(output.suffix.lower())
    if draw is None:
        raise FormatError(f"{output}: the picture's name must end in .svg or .png")
    ink, *enrolled = map(formats.read, [signature, *references])
    comparison = Comparison.of(ink, enrolled, sigverify.load(model), operating_point)
    result = comparison.result
    caption = f"{result.verdict} (score {result.score:.3f}): {result.reason}"
    formats.save(draw(comparison, caption), output)
    print(msgspec.json.encode(result).decode() if json else caption)
