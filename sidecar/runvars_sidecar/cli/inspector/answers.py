"""What the page can ask. Values go to it as strings of JSON text, so that it can keep every digit."""

from itertools import islice
from typing import BinaryIO

from runvars import Client, Execution, ExecutionInfo, ExportResult
from runvars_sidecar.cli import arguments
from runvars_sidecar.cli.documents import execution_document
from runvars_sidecar.cli.inspecting import comparison, wording
from runvars_sidecar.cli.inspector import events, tree
from runvars_sidecar.cli.inspector.changes import changes_to
from runvars_sidecar.cli.inspector.query import Query
from runvars_sidecar.cli.output import labels_text, origin_text, part_text, scope_text, visible

# For the calls that the page repeats. A client waits for an absent sidecar, and the page should say so soon.
_POLL_SECONDS = 3


class Answers:
    """Each method blocks, and may raise RunvarsError or Failure. All but `fork` only observe."""

    def __init__(self, client: Client, trace_url: str | None) -> None:
        self._client = client
        self._trace_url = trace_url

    def executions(self, query: Query) -> object:
        most = query.count("most", 50)
        found = list(islice(query.selection().executions(self._client, _POLL_SECONDS), most + 1))
        return {"executions": [_facts(info) for info in found[:most]], "more": len(found) > most}

    def execution(self, query: Query) -> object:
        run = self._run(query)
        info = run.describe(timeout=_POLL_SECONDS)
        oldest = events.oldest_revision(run) if info.history_bytes else info.revision + 1
        return _facts(info) | {"oldest_revision": oldest, "how_to_keep": wording.HOW_TO_KEEP}

    def input(self, query: Query) -> object:
        info = self._run(query).describe(with_input=True)
        return {"json": _shown(info.input_json), "masked": info.input_masked}

    def timeline(self, query: Query) -> object:
        run, at = self._run(query), query.whole("at") or 0
        found = events.window(run, at, run.describe().revision)
        return {
            "at": at,
            "events": [events.event_summary(event, run.id, self._trace_url) for event in found],
            "changed": [part for event in found if event.revision == at for part in events.changed_parts(event)],
        }

    def scope(self, query: Query) -> object:
        most = query.count("variables", 100), query.count("scopes", 25)
        return tree.branch(self._run(query), query.scope(), query.whole("at"), *most)

    def value(self, query: Query) -> object:
        holder = self._run(query).scope(*query.scope())
        found = holder.read(query.text("name"), peek=True, local_only=True, at_revision=query.whole("at")).variables
        if not found:
            return {"json": None}
        return {"json": _shown(found[0].value_json), "masked": found[0].masked, "revision": found[0].revision}

    def changes(self, query: Query) -> object:
        run, most = self._run(query), query.count("most", 100)
        found = changes_to(run, query.scope(), query.text("name"), query.whole("before"), most)
        listed = [
            events.event_summary(event, run.id, self._trace_url) | {"number": events.number_after(event)}
            for event in found.events
        ]
        return {"events": listed, "older": found.older}

    def differences(self, query: Query) -> object:
        run, most = self._run(query), query.count("most", 200)
        info = run.describe()
        if not query.text("source"):
            a, b = query.whole("a") or 0, query.whole("b")
            found = comparison.between_revisions(
                run, query.scope(), a, info.revision if b is None else b, info.revision
            )
        else:
            found = comparison.from_source(self._client, info, query.scope())
        first = list(islice(found, most + 1))
        return {"differences": [_difference(it) for it in first[:most]], "more": len(first) > most}

    def evaluate(self, query: Query) -> object:
        operand = arguments.read_as(query.text("source"), query.choice("as", "expression", "template", "text", "jq"))
        result = self._run(query).scope(*query.scope()).evaluate(operand, peek=True, must_exist=True)
        return {"json": _shown(result.value_json), "revision": result.revision}

    def export(self, query: Query, file: BinaryIO) -> ExportResult:
        return self._run(query).export(file)

    def fork(self, query: Query) -> object:
        return {"id": self._run(query).fork(query.text("new"), at_revision=query.whole("at")).id}

    def _run(self, query: Query) -> Execution:
        return self._client.execution(query.text("id"))


def _shown(value_json: str | None) -> str | None:
    return value_json and visible(value_json)


def _facts(info: ExecutionInfo) -> dict[str, object]:
    return execution_document(info) | {
        "labels": [labels_text({key: value}) for key, value in sorted(info.labels.items())],
        "unreadable": wording.UNREADABLE.text if info.unreadable else "",
        "size": wording.size(info.size_bytes),
        "changed": wording.ago(info.changed_at),
        "expires_in": wording.roughly(info.expires_in),
        "origin_text": origin_text(info.origin),
    }


def _difference(it: comparison.VariableDifference) -> dict[str, object]:
    return {
        "scope": scope_text(it.scope),
        "name": it.name,
        "part": visible(part_text(it.name, it.path)),
        "before": {"json": _shown(it.before), "masked": it.before_masked},
        "after": {"json": _shown(it.after), "masked": it.after_masked},
    }
