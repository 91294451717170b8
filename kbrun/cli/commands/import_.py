"""`kbrun import`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from kbrun.cli import options
from kbrun.cli.warnings import warn


def command(
    file: Annotated[Path, typer.Argument(help="PMML, or the text of scikit-learn's export_text.")],
    kb: Annotated[
        str | None, typer.Option("--kb", metavar="KB", help="Put the tree in a copy of this.")
    ] = None,
    source: Annotated[str, typer.Option(metavar="self|idss", help="The tree it is.")] = "idss",
    output: options.Candidate = None,
    replace: options.Replace = False,
    unstable: options.Unstable = None,
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=SIGNAL", help='What a field means: "x1=separation [deg]".'),
    ] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="In export_text, a column that was one-hot encoded."),
    ] = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Bring in another program's tree, such as the IDSS relay's, as rules."""
    from kbrun.kb.diagnostics import InputError
    from kbrun.learn.importing import Reading, read_tree
    from kbrun.report.terminal import console, plain
    from kbrun.studies.candidates import candidate
    from kbrun.studies.provenance import of_file

    if bare := [one for one in field or () if "=" not in one]:
        raise InputError(f"'{bare[0]}' names no signal", "--field", 'write "x1=separation [deg]"')
    renamed = {old.strip(): new.strip() for old, new in (one.rsplit("=", 1) for one in field or ())}
    with candidate(kb, source, output, replace) as draft:
        reading = Reading(str(file), draft.feature, unstable or (), renamed, categorical or ())
        tree = read_tree(file, reading, encoding)
        inputs = draft.plant(tree, [f"Imported by `kbrun import` from {of_file(file)}."])
        if output:
            draft.save(output)
    if kb and inputs:
        names = ", ".join(one.channel or one.name for one in inputs)
        reading.notes.append(
            f"{kb} does not define {names}: records must hold them, or use --field"
        )
    if unitless := [one.channel or one.name for one in inputs if not one.unit]:
        example = f'--field "{unitless[0]}={unitless[0]} [deg]"'
        reading.notes.append(
            f"taken as plain numbers: {', '.join(unitless)}. For a unit: {example}"
        )
    warn(reading.notes)
    leaves = len(draft.kb.base.rules_of(source))
    if as_json:
        written = {"output": output and str(output), "source": source, "rules": draft.text}
        print(json.dumps(written | {"leaves": leaves, "notes": reading.notes}))
    elif output:
        print(f"A tree of {leaves} leaves is written to {output}")
    else:
        console().print(plain(draft.text), soft_wrap=True, end="")
