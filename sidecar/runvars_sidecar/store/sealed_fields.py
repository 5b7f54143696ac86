"""Which fields of commands, outcomes and events hold users' text, besides the values that the codec deals with."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from runvars_sidecar.store.commands import Receipt, Write
from runvars_sidecar.store.format.constants import Form
from runvars_sidecar.store.format.events import Change, Event
from runvars_sidecar.store.format.sealing import Sealer
from runvars_sidecar.store.outcomes import Description, Details

_Errors = Iterable[tuple[int, str, str]]
_Refusal = tuple[str, str, list[tuple[str, str]]]


def labels_in(text: str) -> dict[str, str]:
    """The labels in the text that lua/includes/labels.lua keeps."""
    return dict([line.split("=", 1) for line in text.split("\n")[1:-1]])


def labels_as_text(labels: Mapping[str, str]) -> str:
    return "".join(["\n", *[f"{key}={value}\n" for key, value in labels.items()]]) if labels else ""


def sealed_labels(labels: Mapping[str, str], sealer: Sealer) -> dict[str, str]:
    return {key: sealer.label(key, value) for key, value in labels.items()}


def opened_labels(labels: Mapping[str, str], sealer: Sealer) -> dict[str, str]:
    return {key: sealer.open_name(value) for key, value in labels.items()}


def _errors(errors: _Errors, change: Callable[[str], str]) -> list[tuple[int, str, str]]:
    return [(index, key, change(message)) for index, key, message in errors]


def _refusal(refusal: _Refusal, change: Callable[[str], str]) -> _Refusal:
    reason, message, metadata = refusal
    return reason, change(message), [(name, change(text)) for name, text in metadata]


def sealed_receipt(receipt: Receipt, sealer: Sealer) -> Receipt:
    """The digests are sealed rather than keyed, so that a copy can have them under its own keys."""
    return Receipt(sealer.name(receipt.key), sealer.name(receipt.shape), sealer.name(receipt.whole), receipt.first_wins)


def seal_write(command: Write, sealer: Sealer) -> None:
    if sealer.key_id:
        command.key = sealer.key_id
        command.receipt = command.receipt and sealed_receipt(command.receipt, sealer)
    if command.idempotency_key:
        command.idempotency_key = sealer.text(command.idempotency_key)
    if command.reason:
        command.reason = sealer.text(command.reason)
    if change := command.lifecycle:
        change.reason = change.reason and sealer.text(change.reason)
        change.labels = change.labels and sealed_labels(change.labels, sealer)
    if evaluation := command.evaluation:
        evaluation.errors = evaluation.errors and _errors(evaluation.errors, sealer.text)
        evaluation.refusal = evaluation.refusal and _refusal(evaluation.refusal, sealer.text)
        evaluation.if_secret = evaluation.if_secret and _refusal(evaluation.if_secret, sealer.text)


def opened_details(details: Details, sealer: Sealer) -> Details:
    refusal = details.refusal and _refusal(details.refusal, sealer.open_text)
    return replace(details, path=sealer.open_steps(details.path), step=sealer.open_name(details.step), refusal=refusal)


def sealed_description(described: Description, sealer: Sealer) -> Description:
    labels = labels_as_text(sealed_labels(labels_in(described.labels), sealer))
    return replace(described, reason=sealer.text(described.reason), labels=labels)


def opened_description(described: Description, sealer: Sealer) -> Description:
    if not (described.reason or Form.NAME in described.labels):
        return described
    labels = labels_as_text(opened_labels(labels_in(described.labels), sealer))
    return replace(described, reason=sealer.open_text(described.reason), labels=labels)


def seal_event(event: Event, sealer: Sealer) -> None:
    """Its changes are left to the caller."""
    _change_event(event, sealer.text, lambda labels: sealed_labels(labels, sealer))


def open_event(event: Event, sealer: Sealer) -> None:
    _change_event(event, sealer.open_text, lambda labels: opened_labels(labels, sealer))
    open_paths(event.changes, sealer)


def _change_event(
    event: Event, text: Callable[[str], str], labels: Callable[[Mapping[str, str]], dict[str, str]]
) -> None:
    event.idempotency_key, extras = text(event.idempotency_key), event.extras
    if extras.reason or extras.errors or extras.labels:
        errors = tuple(_errors(extras.errors, text))
        event.extras = replace(
            extras, reason=text(extras.reason), errors=errors, labels=labels(extras.labels or {}) or None
        )


def open_paths(changes: Iterable[Change], sealer: Sealer) -> None:
    for change in changes:
        if change.steps:
            change.steps = sealer.open_steps(change.steps)
