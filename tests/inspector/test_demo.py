import re
import signal

from playwright.sync_api import expect

from tests.cli.processes import environment_with_redis
from tests.harness.inspector import Inspector
from tests.inspector.finding import ONE_BROWSER, card, notice, rows, variable

pytestmark = ONE_BROWSER


def test_the_demos_wrong_total_is_traced_to_its_step_within_four_clicks(browser, tmp_path):
    with Inspector(tmp_path, "demo", "--ui", env=environment_with_redis()) as demo, browser.new_context() as context:
        revision, lost = re.search(r"at\s+revision\s+(\d+),.*overwrote\s+(\d+)", demo.log(), re.DOTALL).groups()
        page = context.new_page()
        page.goto(demo.link)

        page.get_by_role("link", name="revenue_cents").click()
        writers = rows(card(page, "Who changed it"))
        expect(writers).to_have_count(2)
        writers.filter(has_text="set").get_by_role("link").click()

        step = card(page, f"Revision {revision}")
        expect(step).to_contain_text(re.compile(f"{lost} → -500.*Node\\s*refund.*worker-1.*Trace\\s*[0-9a-f]{{32}}"))
        expect(variable(page, "revenue_cents")).to_contain_class("changed")

        step.get_by_role("link", name="Compare").click()
        expect(rows(page).locator("td")).to_have_text(["revenue_cents", lost, "-500"])

        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(60) == 130
        assert "Traceback" not in demo.log()
        expect(notice(page, "INSPECTOR_STOPPED")).to_be_visible()
