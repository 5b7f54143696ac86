"""`runvars import`."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import click

from runvars import Client, ExecutionExistsError, InvalidRequestError, RunvarsError
from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.commands import Sidecar, client_command, ending_with, failure_of, saying_how_far
from runvars_sidecar.cli.copying import bundle
from runvars_sidecar.cli.exits import Exit, Failure, bad_input
from runvars_sidecar.cli.hints import command_line
from runvars_sidecar.cli.output import counted, for_people, note, print_json
from runvars_sidecar.cli.progress import progress_bar
from runvars_sidecar.model.errors import quoted

_START_BYTES = 4096


@client_command("import")
@click.argument("file")
@click.option("--as", "new_id", metavar="ID", help="Give it this id instead of its own. Only for a file of one.")
@click.option("--skip-existing", is_flag=True, help="Leave out an execution whose id is taken, instead of refusing.")
def import_executions(sidecar: Sidecar, as_json: bool, file: str, new_id: str | None, skip_existing: bool) -> None:
    """Load what `runvars export` wrote. FILE may be - for the standard input.

    Each execution appears whole or not at all, in the state that it had, and none is ever overwritten. A file of
    several is checked to its end first, so one that was cut off or edited, or that has a taken id, leaves nothing.

    For that check, piped input is kept in a temporary file under TMPDIR. --skip-existing looks only at ids, so it also
    skips an id that another run has.

    \b
      runvars import run-1.jsonl --as run-1-from-ada
      runvars import all.jsonl --skip-existing
    """
    if new_id == "":
        raise click.UsageError("--as is empty. Give it an id, or leave it out.")
    with arguments.opened(file) as source:
        start = source.read(_START_BYTES)
        if not bundle.is_bundle(start):
            _import_one(sidecar, _Reread(start, source), new_id, skip_existing=skip_existing, as_json=as_json)
            return
        if new_id is not None:
            raise bad_input(f"--as names one execution, but {arguments.file_name(file)} is from `export --all`.")
        if file != "-" and Path(file).is_file():
            go_on = f":\n  {command_line(sidecar, 'import', '--skip-existing', argument=file)}"
        else:
            go_on = ", send the same input again with --skip-existing."
        client = sidecar.connect()
        with _rewound(start, source) as whole:
            several = _Several(client, whole, arguments.file_name(file), skip_existing, go_on, no_bar=as_json)
            several.load(several.check())
    if as_json:
        print_json({"imported": several.imported, "skipped": several.skipped})
    else:
        skipped = f" Skipped {several.skipped:,} whose id was taken." * bool(several.skipped)
        note(f"Imported {counted(several.imported, 'execution')}.{skipped}")


@dataclass(slots=True)
class _Reread:
    """A file whose start has already been read from it."""

    start: bytes
    rest: IO[bytes]

    def read(self, size: int, /) -> bytes:
        part, self.start = self.start[:size], self.start[size:]
        return part or self.rest.read(size)

    def size(self) -> int:
        """How many bytes are left, or 0 if that is not known."""
        if not self.rest.seekable():
            return 0
        here, end = self.rest.tell(), self.rest.seek(0, os.SEEK_END)
        self.rest.seek(here)
        return len(self.start) + end - here


def _import_one(sidecar: Sidecar, source: _Reread, new_id: str | None, *, skip_existing: bool, as_json: bool) -> None:
    client, size = sidecar.connect(), source.size()
    try:
        with ending_with(Exit.USAGE, InvalidRequestError), progress_bar("Importing", hidden=as_json) as show:
            run = client.import_execution(source, new_id, progress=lambda sent, _: show(sent, size))
    except ExecutionExistsError as error:
        if not skip_existing:
            error.message += " To import it under another id, use --as."
            raise
        if as_json:
            print_json({"imported": 0, "skipped": 1})
        else:
            note(error.message, label="Skipped:")
        return
    if as_json:
        print_json({"imported": 1, "skipped": 0, "id": run.id, "state_token": run.state_token})
    elif for_people(sys.stderr):
        note(f"Imported {quoted(run.id)}. To see it:\n  {command_line(sidecar, 'show', argument=run.id)}")


@contextlib.contextmanager
def _rewound(start: bytes, source: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file from its start, in a form that can be read more than once."""
    if source.seekable():
        source.seek(-len(start), os.SEEK_CUR)
        yield source
        return
    with contextlib.ExitStack() as stack:
        try:
            spool = stack.enter_context(tempfile.TemporaryFile())
            spool.write(start)
            shutil.copyfileobj(source, spool)
            spool.seek(0)
        except OSError as error:
            message = f"Can't keep the input in a temporary file: {error.strerror}. Set TMPDIR, or import from a file."
            raise Failure(Exit.FAILED, "SPOOL_FAILED", message) from None
        yield spool


@dataclass(slots=True)
class _Part:
    """The next `left` bytes of a file."""

    file: IO[bytes]
    left: int

    def read(self, size: int, /) -> bytes:
        data = self.file.read(min(size, self.left))
        self.left -= len(data)
        return data


@dataclass(slots=True)
class _Several:
    """The import of a file from `export --all`. `go_on` ends a sentence that says how to skip what is there."""

    client: Client
    file: IO[bytes]
    name: str
    skip_existing: bool
    go_on: str
    no_bar: bool
    imported: int = field(default=0, init=False)
    skipped: int = field(default=0, init=False)

    def check(self) -> dict[str, bundle.Span]:
        """The exports to load, by id. Nothing is stored."""
        spans, wanted = bundle.spans_in(self.file, self.name), dict[str, bundle.Span]()
        with progress_bar("Checking", in_bytes=False, hidden=self.no_bar) as show:
            for done, span in enumerate(spans, 1):
                try:
                    execution = self._send(span, check_only=True)
                except ExecutionExistsError as error:
                    error.message += f" Nothing was imported. To import those whose ids are free{self.go_on}"
                    raise
                except RunvarsError as error:
                    failure = failure_of(error, f"In the export whose line 1 is line {span.line:,} of {self.name}: ")
                    failure.code = Exit.USAGE if isinstance(error, InvalidRequestError) else failure.code
                    raise failure from None
                if execution in wanted:
                    raise bad_input(f"{self.name} has been edited: it has {quoted(execution)} twice.")
                if execution:
                    wanted[execution] = span
                show(done, len(spans))
        return wanted

    def load(self, wanted: dict[str, bundle.Span]) -> None:
        """Store them, in the file's order."""
        current = ""

        def how_far() -> tuple[str, dict[str, str]]:
            said = f"Imported {self.imported:,} of {len(wanted):,}, which are those before {quoted(current)}."
            return f"{said} To import the rest{self.go_on}", {"imported": str(self.imported), "stopped_at": current}

        with saying_how_far(how_far), progress_bar("Importing", in_bytes=False, hidden=self.no_bar) as show:
            for done, current in enumerate(wanted, 1):
                self.imported += bool(self._send(wanted[current], check_only=False))
                show(done, len(wanted))

    def _send(self, span: bundle.Span, *, check_only: bool) -> str | None:
        """The execution's id, or None if it was skipped."""
        self.file.seek(span.start)
        try:
            return self.client.import_execution(_Part(self.file, span.stop - span.start), check_only=check_only).id
        except ExecutionExistsError:
            if not self.skip_existing:
                raise
        self.skipped += 1
        return None
