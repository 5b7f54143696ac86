"""The worker that runs until you name your own. It totals a few orders, once or every half minute."""

import signal
import sys
import threading
import uuid

from runvars import Client

stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())

with Client() as client:
    while True:
        with client.run(f"example-{uuid.uuid4()}", workflow="example", keep_history="10m") as run:
            for order, cents in {"o-1": 1250, "o-2": 499, "o-3": 3000}.items():
                row = run.scope("rows", order).node("price")
                row.set("cents", cents, local=True)
                row.increment("processed")
                row.increment("revenue_cents", cents)
            print(run.id, run.render("processed {{ vars.processed }} orders for {{ vars.revenue_cents }} cents"))
        if sys.argv[1] == "once" or stopping.wait(30):
            break
