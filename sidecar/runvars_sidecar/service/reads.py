"""Read. A few named values that fit one step are answered at once, and all else goes to the pager."""

from functools import partial

from runvars.v1 import read_pb2
from runvars_sidecar.model import names
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.service.call import Call, Runtime, Work
from runvars_sidecar.service.page_tokens import PAGE_BYTES
from runvars_sidecar.service.paging import Pager
from runvars_sidecar.store.commands import LARGEST_NUMBER, Fetch, Outcome
from runvars_sidecar.store.wants import Want

_NAMES_AT_ONCE = 32
_LONGEST_PATH = 65536
_SURELY_FITS = PAGE_BYTES // 32  # Characters of values, leaving room for the longest names and scopes.


def read(runtime: Runtime, call: Call) -> Work | None:
    request: read_pb2.ReadRequest = call.request
    asked = request.names[:]
    wants = _wants(call, asked, runtime.limits)
    call.steps = (("read", asked[0] if len(asked) == 1 else "", ""),)
    if (
        not 0 < len(wants) <= _NAMES_AT_ONCE
        or request.include_descendants
        or request.page_token
        or request.HasField("at_revision")
    ):
        return runtime.pager.read(call, wants)
    context = request.context
    call.then = partial(_answer, runtime.pager, asked, wants)
    command = Fetch(context.state_token, context.must_exist, request.peek, list(map(Want.for_script, wants)), [])
    command.remembered = context.remembered_token
    runtime.store.submit(call.execution, command, call, call.size)
    return None


def _answer(pager: Pager, asked: list[str], wants: list[Want], call: Call, outcome: Outcome, token: str) -> None:
    _, revision, state, _, _, answers, _ = outcome
    response, size = read_pb2.ReadResponse(), 0
    if not answers:  # The execution is absent or has ended.
        response.missing.extend(asked)
    for i, answer in enumerate(answers):
        if answer and not answer[3] and (value := wants[i].part_of_stored(answer[2])):
            variable = response.variables.add()
            variable.name, variable.value_json, variable.revision = asked[i], value, answer[1]
            if answer[0] < len(call.scope):
                variable.scope.extend(call.scope[: len(call.scope) - answer[0]])
            size += len(value)
        else:
            response.missing.append(asked[i])
    # Only the last answer can have been cut short.
    cut_short = answers and (len(answers) < len(wants) or (answers[-1] and answers[-1][3]))
    if cut_short or (size > _SURELY_FITS and response.ByteSize() > PAGE_BYTES):
        call.overseer.spawn(call, pager.read(call, wants, (token, revision)))
        return
    response.revision, response.state, response.state_token = revision, state, token
    call.succeed(response, revision)


def _wants(call: Call, asked: list[str], limits: Limits) -> list[Want]:
    request, part = call.request, None
    if len(asked) > limits.max_read_names:
        raise limits.exceeded("max_read_names", "The number of names", len(asked))
    if request.offset or request.limit:
        if len(asked) != 1:
            raise Refusal(Reason.INVALID_REQUEST, "offset and limit slice one array, so give exactly one name.")
        start = min(request.offset, LARGEST_NUMBER)
        part = start, min(start + request.limit, LARGEST_NUMBER) if request.limit else None
    wants = []
    for text in asked:
        name, *path = text.split(".")
        names.check_name(name, limits)
        if path and len(text) > _LONGEST_PATH:
            raise Refusal(Reason.INVALID_NAME, f"A path is over {_LONGEST_PATH:,} characters; read a shorter one.")
        wants.append(Want._make((call.scope, name, tuple(path), request.local_only, part)))
    return wants
