"""`runvars history` and `runvars watch`."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, islice
from typing import Any

import click

from runvars import DeadlineExceededError, Event, Execution, Operation
from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.commands import Sidecar, client_command, ending_with
from runvars_sidecar.cli.documents import event_document
from runvars_sidecar.cli.exits import Exit
from runvars_sidecar.cli.inspecting import wording
from runvars_sidecar.cli.inspecting.feed import watch_all
from runvars_sidecar.cli.inspecting.screen import Screen, full_option
from runvars_sidecar.cli.inspecting.timeline import Timeline, print_records, trace_link, trace_url_option
from runvars_sidecar.cli.output import for_people, note, print_json
from runvars_sidecar.model.change_filter import ChangeFilter
from runvars_sidecar.model.errors import quoted

_EVENTS_THAT_SET_WIDTHS = 200


_selection = arguments.together(
    click.argument("names", nargs=-1, metavar="[NAME]..."),
    arguments.path_option,
    arguments.scope_option("Only changes made from, or held in, this scope or one below it."),
    click.option("--node", metavar="NAME", default="", help="Only what this step did."),
    click.option(
        "--operation",
        "operations",
        type=click.Choice([it.lower() for it in Operation], case_sensitive=False),
        multiple=True,
        help="Only changes of this kind. It may be repeated.",
    ),
    click.option("--after", type=arguments.WHOLE, metavar="N", help="Start after revision N."),
    trace_url_option,
    full_option,
)


@dataclass(frozen=True, slots=True)
class _View:
    """Which events were asked for, and how they are to be printed."""

    execution: str
    names: tuple[str, ...]
    path: tuple[str, ...]
    scope: tuple[str, ...]
    node: str
    operations: tuple[str, ...]
    after: int | None
    trace_url: str | None
    full: bool
    as_json: bool

    def check(self) -> None:
        """Refuse a path with no name, and warn of one that may not match what was meant."""
        arguments.check_path_has_a_name(self.path, self.names)
        steps = [step for name in self.names for step in name.split(".")[1:]] + list(self.path)
        if not self.as_json and (from_the_end := [step for step in steps if re.fullmatch("-[0-9]+", step)]):
            note(f"History counts an index from the front, so {from_the_end[0]} matches only a key of that name.")

    @property
    def filter(self) -> dict[str, Any]:
        operations = [Operation(it.upper()) for it in self.operations]
        return {"scope": self.scope, "node": self.node, "operations": operations, "after_revision": self.after}

    def narrowed(self, events: Iterable[Event]) -> Iterator[Event]:
        """The sidecar sends a matching event with all its changes and errors, and a watch every lifecycle event.

        Its filter has no exact steps, so it also sends the changes beside the part that --path names.
        """
        wanted = ChangeFilter(self.names, self.operations, self.scope)
        for path in chain.from_iterable(wanted.paths.values()):
            path.extend(self.path)
        selects = wanted.selects
        for event in events:
            is_beside = self.path and event.changes
            event.changes = [
                it for it in event.changes if selects(it.name, it.path, it.operation.lower(), it.scope, event.scope)
            ]
            event.errors = [it for it in event.errors if wanted.covers((*event.scope, it.key))]
            if event.changes or (not is_beside and (not self.operations or event.values_omitted)):
                yield event

    def printer(self, first: Sequence[Event] = ()) -> Callable[[Event], None]:
        screen = Screen(full=self.full)
        timeline = Timeline(screen, self.execution, self.trace_url, first)

        def print_event(event: Event) -> None:
            if self.as_json:
                print_json(event_document(event, trace_link(self.trace_url, event, self.execution)))
            elif screen.for_people:
                timeline.print(event)
            else:
                print_records(screen, event, trace_link(self.trace_url, event, self.execution))

        return print_event


@client_command("history")
@click.argument("execution")
@_selection
@click.option("--first", type=arguments.COUNT, metavar="N", help="Only the oldest N events.")
@click.option("--last", type=arguments.COUNT, metavar="N", help="Only the newest N events.")
def history(sidecar: Sidecar, first: int | None, last: int | None, **params: Any) -> None:
    """Show each change to the named variables, or to all: before and after, the step, key, worker and trace.

    NAME may be a path such as user.address, for the changes to that part, within it, or to something that holds it.

    In a pipe each change is a line, with tabs between revision, time, operation, scope, name and path, before, after,
    node, worker, trace, the caller's scope, idempotency key, reason, labels, origin and the token's name. For an array,
    before is what was removed and after is what was added. A secret is [secret]. With --json each event is a line.

    \b
      runvars history run-1 total
      runvars history run-1 user.address
      runvars history run-1 --node refund --last 20
      runvars history run-1 total --operation set
      runvars history run-1 total --scope rows/17
      runvars history run-1 --after 4999 --first 3
      runvars history run-1 --trace-url 'http://localhost:16686/trace/{trace_id}'
    """
    if first and last:
        raise click.UsageError("Give --first or --last, not both.")
    view = _View(**params)
    view.check()
    run = sidecar.connect().execution(view.execution)
    matching = view.narrowed(run.history(*view.names, newest_first=bool(last), **view.filter))
    events = reversed(list(islice(matching, last))) if last else islice(matching, first)
    start = list(islice(events, _EVENTS_THAT_SET_WIDTHS))
    print_event = view.printer(start)
    for event in chain(start, events):
        print_event(event)
    if not view.as_json and len(start) != last:
        _say_what_is_missing(run, view, found=bool(start))


def _say_what_is_missing(run: Execution, view: _View, *, found: bool) -> None:
    oldest = next(run.history(), None)
    if oldest is None:
        note(f"{quoted(run.id)} is {run.describe().state} and has no history left. {wording.HOW_TO_KEEP}")
    elif oldest.revision > 1 and view.after is None:
        note(f"The events before revision {oldest.revision} are no longer kept (RUNVARS_MAX_HISTORY_BYTES).")
    elif not found:
        note("No event matches.")


@client_command("watch")
@click.argument("execution", required=False)
@_selection
@click.option("--all", "everything", is_flag=True, help="Follow the lifecycle events of every execution instead.")
@click.option("--cursor", metavar="CURSOR", help="With --all: start after the event that had this cursor.")
@click.option("--from-oldest", is_flag=True, help="With --all and no cursor: start at the oldest event that is kept.")
@arguments.time_limit_option
def watch(
    sidecar: Sidecar,
    time_limit: timedelta | None,
    everything: bool,
    cursor: str | None,
    from_oldest: bool,
    **params: Any,
) -> None:
    """Print changes as they happen, as `history` does, until the execution completes or expires.

    The execution need not exist yet. If the sidecar restarts, the watch goes on with no gap.

    With --all it prints the feed: every execution's lifecycle events. In a pipe each is a line, with tabs between time,
    event, id, workflow, revision, labels and cursor. When it stops, it says how to go on from there.

    \b
      runvars watch run-1
      runvars watch run-1 total --after 0 --json
      runvars watch run-1 jobs --operation take --timeout 5m
      runvars watch --all --from-oldest --json
    """
    if (params["execution"] is None) != everything:
        raise click.UsageError("Give either an execution or --all.")
    if everything:
        arguments.refuse_options(
            "goes with one execution, not with --all", *params.keys() - {"as_json", "full", "names"}
        )
        if cursor == "" and not from_oldest:
            raise click.UsageError("--cursor is empty, which would skip to now. Leave it out, or add --from-oldest.")
        watch_all(sidecar, cursor, from_oldest, time_limit, as_json=params["as_json"])
        return
    arguments.refuse_options("needs --all", "cursor", "from_oldest")
    view = _View(**params)
    view.check()
    print_event = view.printer()
    run = sidecar.connect(patient=bool(time_limit)).execution(view.execution)
    with (
        ending_with(Exit.TIMED_OUT, DeadlineExceededError),
        run.watch(*view.names, timeout=time_limit, **view.filter) as events,
    ):
        if for_people(sys.stderr) and not view.as_json:
            note(f"Watching {quoted(view.execution)}. Ctrl-C stops.")
        for event in view.narrowed(events):
            print_event(event)
            sys.stdout.flush()
