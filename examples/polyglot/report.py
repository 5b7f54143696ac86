"""The totals and the trace, as text."""

from collections import Counter

from examples.polyglot.engine import ORDERS, Outcome


def report(outcome: Outcome) -> str:
    totals, handled = outcome.totals, Counter(outcome.handled_by.values())
    lines = [
        f"processed      {totals['processed']} of {len(ORDERS)} orders",
        f"revenue_cents  {totals['revenue_cents']} of {sum(order['cents'] for order in ORDERS)}",
        f"done           {len(totals['done'])} ids, {len(set(totals['done']))} distinct",
        f"handled_by     {', '.join(f'{language} {count}' for language, count in handled.items())}",
        "",
    ]
    in_trace = [span for span in outcome.spans if span.trace_id == outcome.trace_id]
    lines.append(f"Trace {outcome.trace_id} has {len(in_trace)} of the sidecars' {len(outcome.spans)} spans:")
    for index, (span_id, step) in enumerate(outcome.steps.items()):
        calls = Counter(span.attributes["runvars.operation"] for span in in_trace if span.parent_id == span_id)
        name = f"  {step}" if index else step
        lines.append(f"  {name:21} {', '.join(f'{count} {operation}' for operation, count in sorted(calls.items()))}")
    return "\n".join(lines)
