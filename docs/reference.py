"""Writes reference.md from the protos, the command line's help and the sidecar's code. `make generate` runs it."""

import inspect
import re
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

import click
import yaml
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from runvars_sidecar.cli import output
from runvars_sidecar.cli.exits import Exit
from runvars_sidecar.cli.main import runvars
from runvars_sidecar.cli.serve import serve
from runvars_sidecar.expressions import templates
from runvars_sidecar.expressions.child import jq_engine
from runvars_sidecar.expressions.jinja import dates, library, numbers, statements, syntax, values
from runvars_sidecar.telemetry import config, delivery, metrics, prometheus, spans
from runvars_sidecar.telemetry.metric_producer import Instrument

DOCS = Path(__file__).parent
FILES = [
    "service",
    "context",
    "mutation",
    "read",
    "execution",
    "evaluation",
    "history",
    "copy",
    "diagnosis",
    "pipeline",
    "error",
]
MESSAGES, ENUMS, SERVICES, MEMBERS = 4, 5, 6, 2  # Field numbers in descriptor.proto, which make up a comment's path.


def table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def cell(text):
    return text.replace("|", "\\|").replace("\n\n", "<br><br>")


def unwrapped(text):
    """Each paragraph on one line."""
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text))


def rules_in(*documented):
    """The docstrings of these modules or functions, but for their first paragraphs, which are about the code."""
    return "\n\n".join(unwrapped(inspect.getdoc(each).split("\n\n", 1)[1]) for each in documented)


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def link(type_name):
    name = type_name.rpartition(".")[2]
    return f"[{name}](#{name.lower()})" if type_name.startswith(".runvars.") else name


def type_of(field, message):
    for entry in message.nested_type:
        if field.type_name.endswith(f".{entry.name}"):
            return f"map of {type_of(entry.field[1], entry)}"
    name = link(field.type_name) if field.type_name else Field.Type.Name(field.type).removeprefix("TYPE_").lower()
    if field.proto3_optional:
        return f"optional {name}"
    if field.HasField("oneof_index"):
        return f"{name}, one of `{message.oneof_decl[field.oneof_index].name}`"
    return f"repeated {name}" if field.label == Field.LABEL_REPEATED else name


def status_and_meaning(comment):
    status, _, meaning = comment.partition(": ")
    return f"`{status}`", meaning[0].upper() + meaning[1:]


def comments_of(file):
    return {tuple(each.path): unwrapped(each.leading_comments) for each in file.source_code_info.location}


def sections_of(file):
    """The file's (part of the page, text) pairs."""
    comments = comments_of(file)

    def members(kind, number, items):
        return [(item, comments[kind, number, MEMBERS, i]) for i, item in enumerate(items)]

    for n, service in enumerate(file.service):
        rows = [
            [f"`{rpc.name}`", link(rpc.input_type), "stream of " * rpc.server_streaming + link(rpc.output_type), text]
            for rpc, text in members(SERVICES, n, service.method)
        ]
        head = f"### runvars.v1.{service.name}\n\n{comments[SERVICES, n]}"
        yield "Calls", f"{head}\n\n{table(['Call', 'Request', 'Reply', 'Meaning'], rows)}"
    for n, message in enumerate(file.message_type):
        rows = [[f"`{each.name}`", type_of(each, message), text] for each, text in members(MESSAGES, n, message.field)]
        fields = f"\n\n{table(['Field', 'Type', 'Meaning'], rows)}" if rows else ""
        yield "Messages", f"### {message.name}\n\n{comments[MESSAGES, n]}{fields}"
    for n, enum in enumerate(file.enum_type):
        cases = members(ENUMS, n, enum.value)
        if enum.name == "ErrorReason":
            rows = [[f"`{v.name.removeprefix('ERROR_REASON_')}`", *status_and_meaning(text)] for v, text in cases[1:]]
            head = f"### ErrorReason\n\n{comments[ENUMS, n].rpartition(' Each comment')[0]}"
            yield "Errors", f"{head}\n\n{table(['Reason', 'Status', 'Meaning'], rows)}"
        else:
            rows = [[f"`{value.name}`", text] for value, text in cases]
            yield "Messages", f"### {enum.name}\n\n{comments[ENUMS, n]}\n\n{table(['Value', 'Meaning'], rows)}"


def settings(limits):
    rows = [
        [f"`{option.opts[0]}`", f"`{option.default}`" if option.default else "", option.help]
        for option in serve.params
        if isinstance(option, click.Option) and option.name.startswith("max_") == limits
    ]
    return table(["Flag", "Default", "Meaning"], rows)


def help_of(command):
    """Click marks a paragraph that must not be wrapped, which here is an example, with a backspace."""
    return "\n\n".join(
        f"```\n{textwrap.dedent(paragraph[2:])}\n```" if paragraph.startswith("\b") else unwrapped(paragraph)
        for paragraph in inspect.cleandoc(command.help).split("\n\n")
    )


def options_of(command):
    return [(option.opts[0], option.help) for option in command.params if isinstance(option, click.Option)]


def option_table(options):
    return table(["Option", "Meaning"], [[f"`{flag}`", meaning] for flag, meaning in options])


def commands():
    """An option that several commands have is explained once, in its most common meaning."""
    context = click.Context(runvars)
    found = [runvars.get_command(context, name) for name in runvars.list_commands(context) if name != "serve"]
    uses = Counter(option for command in found for option in options_of(command))
    shared = dict(option for option, count in reversed(uses.most_common()) if count > 2)
    yield rules_in(output)
    yield table(["Exit code", "Meaning"], [[str(code.value), code.meaning] for code in Exit])
    yield "### Shared options"
    yield option_table(option for option in uses if option in shared.items())
    for command in found:
        usage = " ".join(command.collect_usage_pieces(context))
        yield f"### runvars {command.name}\n\n`runvars {command.name} {usage}`\n\n{help_of(command)}"
        if own := [option for option in options_of(command) if option not in shared.items()]:
            yield option_table(own)
        if common := [flag for flag, meaning in options_of(command) if shared.get(flag) == meaning]:
            yield f"It takes the shared options {listed(common)}."


def expressions():
    methods = {name for names in values._METHODS.values() for name in names}
    functions = [*library.FUNCTIONS, "VAR", "now", "uuid"]  # The compiler has these three, which need the call.
    kinds = {"Functions": functions, "Filters": library.FILTERS, "Tests": library.TESTS, "Methods": methods}
    yield table(["Kind", "Names"], [[kind, listed(sorted(names))] for kind, names in kinds.items()])
    yield rules_in(library, dates)
    for title, modules in {
        "Templates": [templates, statements],
        "Numbers": [numbers],
        "Hyphens": [syntax],
        "jq programs": [jq_engine],
    }.items():
        yield f"### {title}\n\n{rules_in(*modules)}"


def metric_row(instrument):
    suffix = prometheus._UNIT_SUFFIXES.get(instrument.unit, "") + "_total" * (instrument.kind == "counter")
    name = instrument.name.replace(".", "_") + suffix
    return [f"`{name}`", f"`{instrument.name}`", instrument.kind, instrument.description]


def telemetry():
    exporting = config.destination, config.sampling, config.batching, config.metric_interval, config.wants_deltas
    yield f"### Telemetry settings\n\n{rules_in(config, *exporting, config.resource, delivery)}"
    yield f"### Spans\n\n{rules_in(spans)}"
    instruments = [it for it in (*vars(metrics).values(), *metrics._GAUGES.values()) if isinstance(it, Instrument)]
    yield f"### Metrics\n\n{rules_in(metrics)}"
    yield table(["Prometheus name", "OTLP name", "Type", "Meaning"], map(metric_row, instruments))
    path = "helm/runvars/files/alerts.yaml"
    rows = [
        [f"`{rule['alert']}`", rule["labels"]["severity"], rule.get("for", ""), rule["annotations"]["summary"]]
        for rule in yaml.safe_load((DOCS.parent / path).read_text("utf-8"))["groups"][0]["rules"]
    ]
    yield f"### Alerts\n\nThe chart's [alerts.yaml](../{path}) has the query and the remedy for each."
    yield table(["Alert", "Severity", "After", "Meaning"], rows)


def proto_files():
    """The descriptor of each proto file, with its comments, by the file's stem."""
    root = DOCS.parent / "proto"
    names = [str(path.relative_to(root)) for path in root.glob("runvars/v1/*.proto")]
    with tempfile.NamedTemporaryFile() as built:
        options = ["--proto_path=.", "--include_source_info", f"--descriptor_set_out={built.name}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *names], cwd=root, check=True)
        return {Path(file.name).stem: file for file in FileDescriptorSet.FromString(built.read()).file}


def page():
    files = proto_files()
    assert set(files) == set(FILES), "list the new proto file in FILES"
    parts = {
        "Settings": [
            "Each flag of `runvars serve` is also a variable: `--redis-url` is `RUNVARS_REDIS_URL`. An empty variable "
            "counts as unset. [Clients](clients.md#options), the [command line](cli.md#connecting) and "
            "[telemetry](#telemetry-settings) have settings of their own.",
            settings(limits=False),
        ],
        "Limits": [
            "Past a limit a call gets `LIMIT_EXCEEDED`, unless the table says otherwise. No reply is over 4 MiB: reads "
            "are paged, and a write is refused before it commits if its reply or event could be, as with 1,000 "
            "mutations in a scope whose segments add up to about 4 KiB.",
            settings(limits=True),
        ],
        "Errors": [],
        "Commands": list(commands()),
        "Expressions": list(expressions()),
        "Telemetry": list(telemetry()),
        "Calls": [],
        "Messages": [],
    }
    for name in FILES:
        for part, text in sections_of(files[name]):
            parts[part].append(text)
    body = "\n\n".join(f"## {title}\n\n" + "\n\n".join(texts) for title, texts in parts.items())
    contents = " · ".join(f"[{title}](#{title.lower()})" for title in parts)
    note = "<!-- Written by `make generate`. Change the protos, help texts and docstrings instead. -->"
    return f"# Reference\n\n{note}\n\n{contents}\n\n{body}\n"


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(page(), "utf-8")
