"""The list, and one run: its tree, its timeline and its notices."""

import re

import pytest
from playwright.sync_api import expect

from runvars import Expression, Mutation, RawJson
from tests.inspector.finding import ONE_BROWSER, card, notice, rows, variable

pytestmark = ONE_BROWSER


def test_the_list_is_live_and_its_filters_are_in_the_url(page, visit, client, execution):
    client.execution(f"{execution}-a").start(workflow=execution, labels={"city": "New York"})
    visit("", workflow=execution)
    names = rows(page).locator(".name")
    expect(names).to_have_text([f"{execution}-a"])
    client.execution(f"{execution}-b").start(workflow=execution)
    client.execution(f"{execution}-b").fail()
    expect(names).to_have_text([f"{execution}-b", f"{execution}-a"])
    page.get_by_label("State").select_option("failed")
    expect(names).to_have_text([f"{execution}-b"])
    page.reload()
    expect(page.get_by_label("State")).to_have_value("failed")
    page.get_by_label("Idle for").fill("1h")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No execution matches")).to_be_visible()
    visit("", workflow=execution, since="1h")
    page.get_by_role("link", name='city="New York"').click()
    expect(page.get_by_label("Workflow")).to_have_value("")
    expect(names).to_have_text([f"{execution}-a"])


def test_the_keyboard_moves_along_the_timeline_and_what_changed_is_marked(page, visit, run):
    run.node("load").set("order", {"city": "Oslo", "lines": 1})
    run.node("move").set("order.city", "Bergen")
    run.scope("rows", "17").node("price").set("cents", 5, local=True)
    visit("run")
    expect(page.locator(".lane .name")).to_have_text(["load", "move", "price"])
    expect(page.locator(".scope .scope .changed .name")).to_have_text("cents")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".member.changed")).to_have_text('city"Bergen"')
    expect(variable(page, "cents")).to_have_count(0)
    expect(page.get_by_role("slider")).to_be_focused()
    page.locator(".lanes").press("ArrowLeft")
    expect(variable(page, "order")).to_contain_text("Oslo")
    expect(page).to_have_url(re.compile("at=1$"))
    page.get_by_role("link", name="Revision 2: set").click()
    expect(card(page, "Revision 2")).to_contain_text('"Oslo" → "Bergen"')


def test_it_follows_a_live_run_to_its_end_without_disturbing_the_reader(page, visit, run):
    run.set("n", 1)
    run.set("list", [1, 2])
    visit("run")
    variable(page, "list").get_by_role("button").press("Enter")
    page.get_by_label("Scope").fill("half typed")
    run.increment("n", 41)
    expect(variable(page, "n").locator(".json")).to_have_text("42")
    expect(page.locator(".member")).to_have_count(2)
    expect(page.get_by_label("Scope")).to_have_value("half typed")
    expect(page.get_by_label("Scope")).to_be_focused()
    run.complete()
    expect(notice(page, "NOT_KEPT")).to_be_visible()


def test_numbers_keep_their_digits_and_keys_their_order(page, visit, run):
    run.set("v", RawJson(r'{"9": 123456789012345678901234567890, "1": 1.10, "a\"],:": [{}, "\\"], "": 1E+2}'))
    visit("run")
    variable(page, "v").get_by_role("button").click()
    expect(page.locator(".member")).to_have_text(
        ["9123456789012345678901234567890", "11.10", re.compile(r'^"a\\"],:"\[{}, ?"\\\\"]$'), '""1E+2']
    )


def test_markup_stays_text_wherever_it_is(page, visit, client, execution):
    markup = "<img src=x onerror=alert(1)>&amp;#?/"
    run = client.execution(execution + markup)
    run.start(workflow=markup, labels={"a": markup}, input=markup)
    run.scope(markup).node(markup).set(markup, {markup: markup}, local=True, reason=markup, idempotency_key=markup)
    run.set("hidden", "a\u202eb")
    visit("", workflow=markup)
    page.get_by_role("link", name=run.id).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(run.id)
    expect(card(page, "Input")).to_contain_text(markup)
    expect(variable(page, "hidden")).to_contain_text(r'"a\u202eb"')
    expect(page.locator("main img")).to_have_count(0)
    page.locator(".scope .name").click()
    expect(rows(card(page, "Changes"))).to_contain_text(f'{{"{markup}":"{markup}"}}')
    expect(page.locator("main img")).to_have_count(0)


def test_a_mask_does_not_look_like_a_string(page, visit, run):
    run.set("key", "canary", secret=True)
    run.set("text", "[secret]")
    visit("run")
    expect(variable(page, "key").locator(".secret")).to_have_text("[secret]")
    expect(variable(page, "text").locator(".string")).to_have_text('"[secret]"')


def test_a_large_run_is_loaded_only_as_far_as_it_is_shown(page, visit, run):
    run.apply([Mutation.set(f"v{index:03}", index) for index in range(310)])
    rows_scope = run.scope("rows").node("price")
    rows_scope.define_per_row("price", Expression("row.n"), [{"n": n} for n in range(500)], key=lambda it: str(it["n"]))
    run.scope("totals").set("log", list(range(10_000)), local=True)
    with page.expect_response(re.compile("/api/scope.*scope=rows")) as loaded:
        visit("run")
    assert len(loaded.value.json()["scopes"]) == 25
    expect(variable(page, "price")).to_have_count(25)
    expect(page.locator(".tree > .branch > .variable")).to_have_count(100)
    page.get_by_role("button", name="Show more scopes").click()
    expect(variable(page, "price")).to_have_count(50)
    page.get_by_role("button", name="Show more variables").click()
    expect(page.locator(".tree > .branch > .variable")).to_have_count(200)
    variable(page, "log").get_by_role("button").click()
    expect(page.locator(".member")).to_have_count(50)
    page.get_by_role("link", name="Revision 2: set").click()
    expect(card(page, "Revision 2")).to_contain_text("490 more changes")
    page.get_by_label("Scope").fill("rows/499")
    page.keyboard.press("Enter")
    expect(page.locator(".variable .json")).to_have_text(["499"])


@pytest.mark.parametrize(("count", "first"), [(12, "0 1 2"), (500, "0 1 2"), (2500, "0 1 10")])
def test_numbered_scopes_go_by_value_unless_the_page_says_otherwise(page, visit, run, count, first):
    numbers = [{"n": n} for n in range(count)]
    run.scope("rows").node("price").define_per_row("price", Expression("row.n"), numbers, key=lambda it: str(it["n"]))
    visit("run")
    values = variable(page, "price").locator(".json")
    expect(values).to_have_count(min(count, 25))
    assert values.all_inner_texts()[:3] == first.split()
    expect(page.get_by_text("10 comes before 2")).to_have_count(int(count > 2000))


def test_trimmed_history_is_told_and_the_present_still_shown(page, visit, run):
    for index in range(70):
        run.set("v", index, reason="x" * 4000)
    oldest = next(run.history()).revision
    visit("run")
    expect(notice(page, "HISTORY_TRIMMED")).to_contain_text(str(oldest))
    expect(page.locator(".track .dot")).to_have_count(71 - oldest)
    expect(variable(page, "v").locator(".json")).to_have_text("69")
    page.get_by_role("slider").press("Home")
    expect(variable(page, "v").locator(".json")).to_have_text(str(oldest - 2))
    visit("run", at=1)
    expect(notice(card(page, "Variables at revision 1"), "HISTORY_TRIMMED")).to_be_visible()


def test_a_run_that_is_not_there_yet_or_has_expired_is_told(page, visit, run):
    visit("run")
    expect(notice(page, "EXECUTION_NOT_FOUND")).to_be_visible()
    run.start(ttl="1s")
    expect(notice(page, "EXECUTION_EXPIRED")).to_be_visible()


def test_it_says_when_the_sidecar_is_away_and_then_catches_up(page, visit, run, proxy):
    run.set("n", 1)
    visit("run")
    shown = variable(page, "n").locator(".json")
    expect(shown).to_have_text("1")
    proxy.refusing = True
    try:
        proxy.cut()
        run.set("n", 2)
        expect(page.locator(".away")).to_be_visible()
        expect(shown).to_have_text("1")
    finally:
        proxy.refusing = False
    expect(shown).to_have_text("2")
    expect(page.locator(".away")).to_have_count(0)


def test_it_follows_the_colour_scheme_and_fits_a_narrow_window(page, visit, run):
    run.node("n" * 80).set("v" * 80, {"text": "x" * 1000})
    usual, backgrounds = page.viewport_size, set()
    page.set_viewport_size({"width": 360, "height": 700})
    for scheme, view in (("dark", "run"), ("light", "variable")):
        page.emulate_media(color_scheme=scheme)
        visit(view, name="v" * 80)
        expect(page.locator("main[aria-busy=false] .lines")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    page.set_viewport_size(usual)
    assert len(backgrounds) == 2
