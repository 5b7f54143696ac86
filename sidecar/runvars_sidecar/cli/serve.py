"""`runvars serve`. Its flags are made from the fields of Settings and Limits."""

import dataclasses
import os
import re
import sys
import typing
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from runvars_sidecar.model.durations import format_duration, parse_duration
from runvars_sidecar.model.errors import StartupError, quoted
from runvars_sidecar.model.limits import KIB, MIB, Limits, byte_size
from runvars_sidecar.server.settings import Settings

_UNITS = {"": 1, "bytes": 1, "kib": KIB, "mib": MIB, "gib": 1024 * MIB, "ki": KIB, "mi": MIB, "gi": 1024 * MIB}


def _parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in _UNITS or not int(match[1]):
        raise ValueError(f"{quoted(text)} is not a size; write a number of bytes, or one such as 512KiB or 2MiB")
    return int(match[1]) * _UNITS[match[2]]


class _Parsed(click.ParamType[Any]):
    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _shape(field: dataclasses.Field[Any]) -> dict[str, Any]:
    """The type and default of a field's option."""
    default: Any = field.default
    if field.type is timedelta:
        return {"type": _Parsed("duration", parse_duration), "default": format_duration(default)}
    if field.name.endswith("_bytes"):
        return {
            "type": _Parsed("size", _parse_size),
            "default": byte_size(default).removesuffix("bytes").replace(" ", ""),
        }
    if field.type is bool:
        return {"is_flag": True, "default": default}
    kind: Any = str
    if field.type is int:
        kind = click.IntRange(min=1)
    elif field.type is float:
        kind = click.FloatRange(min=0.001, max=3600)
    elif typing.get_origin(field.type) is typing.Literal:
        kind = click.Choice(typing.get_args(field.type), case_sensitive=False)
    elif field.name.endswith("_file"):
        kind = click.Path(exists=True, dir_okay=False, path_type=Path)
    elif field.name.endswith("_dir"):
        kind = click.Path(file_okay=False, path_type=Path)
    return {"type": kind, "default": default}


def _options() -> Iterator[click.Parameter]:
    for field in (*dataclasses.fields(Settings), *dataclasses.fields(Limits)):
        if field.name != "limits":
            yield click.Option(
                [f"--{field.name.replace('_', '-')}"],
                envvar=f"RUNVARS_{field.name.upper()}",
                help=field.metadata["help"],
                show_default=True,
                show_envvar=True,
                **_shape(field),
            )


def _hide_password(url: str | None) -> None:
    """Start again with the URL in the environment if it has a password, since anyone can list arguments."""
    if url and "@" in url and any(url in word for word in sys.orig_argv):
        words = [word for word in sys.orig_argv if word != "--redis-url" and url not in word]
        os.execve(sys.executable, words, os.environ | {"RUNVARS_REDIS_URL": url})


@click.command(params=list(_options()))
def serve(**given: Any) -> None:
    """Run the sidecar until it gets SIGTERM or Ctrl-C.

    \b
      runvars serve
      runvars serve --redis-url redis://localhost:6379 --namespace orders
      OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 runvars serve --listen unix:/tmp/runvars.sock
    """
    _hide_password(given["redis_url"])
    limits = Limits(**{field.name: given.pop(field.name) for field in dataclasses.fields(Limits)})
    settings = Settings(**given, limits=limits)

    from runvars_sidecar.server.sidecar import run
    from runvars_sidecar.telemetry.logs import configure_logs

    configure_logs(settings.log_level, settings.log_format)
    try:
        run(settings)
    except StartupError as error:
        raise click.ClickException(str(error)) from None
