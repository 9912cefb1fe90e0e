"""`--help` with the flags under headings, and examples at the end."""

from collections.abc import Callable
from typing import Any

import click

from reflin._cli._output import printable

Decorator = Callable[[Any], Any]


def section(heading: str, *options: Decorator) -> Decorator:
    """Adds click's `options` to a command, in this order, under one heading of its help."""

    def add(function: Any) -> Any:
        known = len(getattr(function, "__click_params__", ()))
        for option in reversed(options):
            function = option(function)
        for parameter in function.__click_params__[known:]:
            parameter.heading = heading
        return function

    return add


class Command(click.Command):
    """For `click.command(cls=Command, epilog=...)`, where the epilog is the examples."""

    def get_help(self, ctx: click.Context) -> str:
        return "\n".join(map(printable, super().get_help(ctx).split("\n")))  # η, in any encoding

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """A flag may bring `sections` of its own, each under a heading and a paragraph."""
        sections: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if hasattr(parameter, "sections"):
                sections |= parameter.sections
            elif isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                sections.setdefault((getattr(parameter, "heading", "Options"), ""), []).append(row)
        for heading, paragraph in sorted(sections, key=lambda title: title[0] == "Options"):
            with formatter.section(heading):
                if paragraph:
                    formatter.write_text(paragraph)
                    formatter.write_paragraph()
                formatter.write_dl(sections[heading, paragraph])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:
            with formatter.section("Examples"):
                for line in self.epilog.strip().splitlines():  # not wrapped, so as to be copied
                    formatter.write(f"  {line.strip()}".rstrip() + "\n")
