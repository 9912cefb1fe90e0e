"""`reflin selftest`: test and time one device."""

import warnings

import click

from reflin._cli import EXIT_WRONG, _options, _output, _runtime, _training
from reflin._cli._help import Command, section

EXAMPLES = "reflin selftest\nreflin selftest --device gpu --method perceptron"
METHOD_HELP = "A method to test; repeat for several.  [default: all]"


@click.command("selftest", cls=Command, epilog=EXAMPLES)
@section(
    "What to test",
    _training.device_option,
    click.option("--method", "names", type=_options.METHOD, multiple=True, help=METHOD_HELP),
)
@_options.json_option
def command(devices: list | None, names: tuple[str, ...], as_json: bool) -> None:
    """Test reflin on a device against exact answers and on MNIST, and time it.

    The output is meant for a bug report. The exit code is 1 if a case fails.
    """
    import jax

    from reflin._bridge import selftest

    devices = devices or jax.devices()[:1]
    with warnings.catch_warnings(record=True) as caught, _runtime.progress_bar("selftest") as bar:
        warnings.simplefilter("always", RuntimeWarning)
        with _runtime.compile_cache():
            results = list(selftest.results(names, devices, bar or (lambda _: None)))
    setting = selftest.setting(devices)
    messages = list(dict.fromkeys(str(warning.message) for warning in caught))
    failed = sum(not result["ok"] for result in results)
    if as_json:
        report = {"setting": setting, "results": results, "warnings": messages}
        _output.print_json({"ok": not failed} | report)
    else:
        _output.say(*(f"{name + ':':13}{value}" for name, value in setting.items()), "")
        for x in results:
            _output.say(
                f"{x['method']:26}{x['case']:15}{'ok' if x['ok'] else 'FAILED':8}{x['detail']}"
            )
        _output.say("", *(f"Warning: {message}" for message in messages))
        _output.say(f"{failed} of {len(results)} cases failed.")
    if failed:
        raise click.exceptions.Exit(EXIT_WRONG)
