from collections import Counter

import pytest

from examples.polyglot.engine import LANGUAGES, ORDERS, run_workflow
from examples.polyglot.report import report


@pytest.mark.timeout(900)  # With cold caches it builds three clients first.
def test_four_languages_reach_exact_totals_in_one_trace(tmp_path):
    outcome = run_workflow(tmp_path)

    revenue = sum(order["cents"] for order in ORDERS)
    assert (outcome.totals["processed"], outcome.totals["revenue_cents"]) == (len(ORDERS), revenue)
    assert sorted(outcome.totals["done"]) == sorted(order["id"] for order in ORDERS)
    assert outcome.handled_by == {order["id"]: LANGUAGES[index % 4] for index, order in enumerate(ORDERS)}

    assert {span.trace_id for span in outcome.spans} == {outcome.trace_id}
    share = len(ORDERS) // 4
    for language in LANGUAGES:
        spans = [span for span in outcome.spans if outcome.steps[span.parent_id] == f"{language} worker"]
        operations = Counter(span.attributes["runvars.operation"] for span in spans)
        assert operations == {"read": 1, "set": share, "increment": 2 * share, "append": share}
        assert {span.resource["service.name"] for span in spans} == {f"runvars-{language}"}

    text = report(outcome)
    assert f"{revenue} of {revenue}" in text
    assert outcome.trace_id in text
