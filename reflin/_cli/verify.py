"""`reflin verify`: check a saved certificate against data."""

from dataclasses import replace
from pathlib import Path

import click

from reflin._cli import EXIT_WRONG, _options, _output
from reflin._cli._file_options import file_options
from reflin._cli._help import Command
from reflin._cli.certify import data_options, files_argument, read_two_classes
from reflin._io.layout import Layout
from reflin_oracle.proofs._certificate import Certificate, objection
from reflin_oracle.proofs._samples import Samples

EXAMPLES = "reflin verify proof.json iris.csv --classes setosa,virginica"
ROUNDED = (
    "this proof holds for the file's numbers rounded to binary, but not for the decimals as "
    "written. Run certify again to decide those"
)


@click.command("verify", cls=Command, epilog=EXAMPLES)
@click.argument("certificate_file", metavar="CERTIFICATE", type=_options.INPUT_FILE)
@files_argument
@data_options
@_options.json_option
@file_options
def command(
    certificate_file: Path,
    files: tuple[Path, ...],
    task: str | None,
    data: Path | None,
    positive: str | None,
    as_json: bool,
    layout: Layout,
) -> None:
    """Check a certificate in plain integer arithmetic.

    Give the data and its options as they were given to certify. Exits with 1 if it is rejected.
    """
    certificate = Certificate.load(certificate_file)
    problem = read_two_classes(files, layout, positive, task, data)
    written, report = Samples(problem.exact(), problem.t), problem.json()
    reason = objection(certificate, written)
    if reason and certificate.data_sha256 != written.sha256:
        # Version 1.0 certified the floats nearest the decimals, as a caller in Python may.
        rounded = Samples(problem.X, problem.t)
        if certificate.data_sha256 == rounded.sha256:
            reason = objection(certificate, rounded)
            if not reason and objection(replace(certificate, data_sha256=written.sha256), written):
                report["warnings"].append(ROUNDED)
                _output.note(f"Warning: {ROUNDED}")
    if as_json:
        separable = None if reason else certificate.separable
        verdict = {"valid": reason is None, "separable": separable, "reason": reason}
        _output.print_json(verdict | report)
    else:
        result = f"Rejected: {reason}." if reason else f"Verified. {certificate}"
        _output.say(*problem.lines(), "", result)
    if reason:
        raise click.exceptions.Exit(EXIT_WRONG)
