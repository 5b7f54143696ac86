"""Secret variables: what stands in for one, and what is refused so that none gets out.

What is computed is secret if its expression could have read a secret. `vars[name]` and jq's whole `$data` could read
every variable. A read or a fork at a revision before a variable became secret may treat it as secret already.

An error gives only its place if the expression reads a secret, or if the call or its variable is secret. Where the
variable's name is computed too, any secret that the run has held counts.
"""

import enum
from collections.abc import Collection, Iterable

from runvars_sidecar.model.errors import Reason, Refusal, quoted

MASK = b'"[secret]"'

_MAY_QUOTE_VALUES = (Reason.EXPRESSION_FAILED, Reason.INVALID_VALUE, Reason.INVALID_NAME, Reason.LIMIT_EXCEEDED)
_SAFE_METADATA = ("line", "column", "row", "limit", "setting")


class Secrecy(enum.IntEnum):
    NONE = 0
    SECRET = 1
    WITHHELD = 2
    """It is secret, and the run was imported without its value."""


def withheld(what: str) -> Refusal:
    """The refusal for needing a secret that an import lacked, which lasts until that is set again.

    A once-only variable node then takes the value that was set. A task that does not read them replaces `$output` and,
    with an `export.as`, `$context`. Starting the run again with its input gives it `$input`.
    """
    message = f"{what} is secret, and this run was imported without it. Set it again, or export with the secrets."
    return Refusal(Reason.SECRET_WITHHELD, message)


def not_for_read_only(name: str) -> Refusal:
    message = f"This would read the secret {quoted(name)}, which a read-only token or a peek may not."
    return Refusal(Reason.PERMISSION_DENIED, message)


def name_from_a_secret() -> Refusal:
    message = "A variable's name or path would be computed from a secret, and names are never hidden; use another."
    return Refusal(Reason.INVALID_REQUEST, message)


def without_details(refusal: Refusal, secrets: Collection[str], sources: Iterable[str]) -> Refusal:
    """An evaluation's refusal with only its place, since any of its words may have come from a secret.

    `secrets` names those that the sources read. With none, it is the call itself that is secret.
    """
    if refusal.reason not in _MAY_QUOTE_VALUES:
        return refusal
    metadata = {name: text for name, text in refusal.metadata.items() if name in _SAFE_METADATA}
    place = f" at line {metadata['line']}, column {metadata['column']}" if "column" in metadata else ""
    missing = refusal.metadata.get("variable")
    if missing and any(missing in text for text in sources):
        cause, metadata["variable"] = f"There is no variable {quoted(missing)}{place}", missing
    elif "setting" in metadata:
        cause = f"The evaluation passed a limit ({metadata['setting']})"
    elif refusal.reason is Reason.EXPRESSION_FAILED:
        cause = f"The evaluation failed{place}"
    else:
        cause = f"The value or its result can't be used{place}"
    why = f"it reads the secret {quoted(min(secrets))}" if secrets else "the call or its variable is secret"
    return Refusal(refusal.reason, f"{cause}. The details are hidden, since {why}.", metadata)
