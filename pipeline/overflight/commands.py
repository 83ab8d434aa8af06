"""What the three command lines share: how they start, and how they report bad input."""

import sys

import typer

from overflight_engines.errors import InputError, RunError


def make_app(summary: str) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help=summary)(lambda: None)
    return app


def run_app(app: typer.Typer) -> None:
    try:
        app()
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
