"""The sections of RESULTS.md: which tables of rows each has, and what a reader needs to know of its method."""

from typing import NamedTuple


class Section(NamedTuple):
    """`kinds` names the functions of tables.py that show the rows of `tables`."""

    title: str
    tables: str
    kinds: str
    method: str = ""


BOTH = "ratios figures"
SECTIONS = [
    Section(
        "Whole runs",
        "orders conversations",
        BOTH,
        """An operation is one run. `go/order.go` and `go/conversation.go` have the steps, and `go/workflows_*.go` how
        each system takes them. A transaction of Dapr's on Redis does not roll back when one ETag is stale, so a total
        and its list share a key. Callers that back off wait a random time below a bound that doubles from 1 ms.""",
    ),
    Section(
        "Set and read",
        "throughput latency",
        BOTH,
        """A set writes about 100 bytes to the caller's own variable. Dapr's save is `EVAL` and then `EXPIRE`, and its
        read is `HGETALL`. The Go proxy is Dapr's API and those commands with no tracing, metrics or policies.""",
    ),
    Section(
        "By size",
        "peer",
        BOTH,
        """From 16 callers. From 100 KB up, every write differs from every other. A plain read asks again and again for
        the caller's own variable. One "among 256 MB" goes through that many values, which no sidecar can cache.""",
    ),
    Section(
        "Many callers on one variable",
        "contention",
        BOTH,
        """Dapr's callers read, write under the ETag, and try again on a conflict. An update that has not won when the
        run ends is dropped, which makes Dapr's p99 look better than it is.""",
    ),
    Section(
        "Bulk calls",
        "bulk",
        BOTH,
        """`Apply` and `Read` against `SaveState`, `ExecuteStateTransaction` and `GetBulkState`. An operation is one
        variable, and a latency is that of a whole call.""",
    ),
    Section(
        "Against the last release",
        "released",
        "ratios",
        "Both sidecars serve today's Go client. Rows go through a per-row `Define` of 1,000, from one caller.",
    ),
    Section("Footprint and tracing", "footprint tracing", BOTH),
    Section(
        "Stock unary stubs",
        "unary",
        BOTH,
        """The textbook sidecar is `grpc.aio` and `redis.asyncio` on uvloop with OpenTelemetry's auto-instrumentation,
        and makes one round trip and two spans for each call. The empty handler is a `grpc.aio` method that does
        nothing, which is the most that a unary call to Python can reach.""",
    ),
    Section(
        "HTTP",
        "http",
        BOTH,
        """Go's standard client has a connection for each caller. Rows that name a size have 6 callers. Dapr decodes
        each value that is set, and encodes it again.""",
    ),
    Section(
        "Growth",
        "growth scaling",
        "ratios",
        """The same call from 64 Go callers, among few things and among many. The ratio is how many times more it costs
        among many. Appends go in bursts of 128, a merge overwrites one key, and ten of the live executions are busy.
        `Define` is one call of the client, timed for each row.""",
    ),
    Section(
        "Edits at a path, from one caller",
        "edits",
        "ratios",
        """The variable has orders by id and a log, and each call goes to a random place in it. For the deep edit it is
        ten nested objects of equal size. The large one is 15.4 MiB, which leaves room under the limit.""",
    ),
    Section("Edits at a path, from 64 callers", "busy_edits", "ratios"),
    Section(
        "Edits against Dapr",
        "documents",
        "ratios",
        """Dapr reads the document and writes it back under its ETag. Its caller either decodes and encodes it in Go, or
        passes the bytes on untouched, which is less than any real edit needs.""",
    ),
    Section(
        "Listing",
        "listing",
        "ratios",
        """On a stock stub. Each ended run has a UUID, a workflow and one label. The bytes for a run include the feed,
        and leave out the two keys that go six minutes after it completes.""",
    ),
    Section(
        "The cost of the index and the feed",
        "catalog",
        "ratios",
        """Against the same sidecar with the line cut out that writes notices. Each Go caller has 200 runs in progress,
        so every run enters the live index.""",
    ),
    Section("Copying a run", "copying", "ratios", "Once, from the Python client. The run's history is copied too."),
    Section(
        "Clients",
        "clients",
        BOTH,
        """64 callers through each client, and through that language's stock unary stub. Unless a row is unpinned, they
        share their core with Redis. TypeScript is first warmed for 4 run lengths and Java for 16.""",
    ),
    Section("Typed values in Python", "typed", "ratios", "The time to encode about 100 KB."),
    Section(
        "Features",
        "features",
        "grid",
        """Calls a second from 16 callers, with the ratio to a plain set through the same client. The paged read,
        history and the listing have one caller, and `Define` of 100 rows has two. Values are 200 bytes of mixed JSON.
        These runs are 15% as long as the others, which understates Java and TypeScript, so compare the ratios and not
        the rates.""",
    ),
    Section(
        "Features by size",
        "sizes",
        "grid",
        "With the ratio to a set of the same size, and two callers from 100 KB up. A read includes its decoding.",
    ),
    Section(
        "Delays",
        "delays",
        "grid",
        "Milliseconds for one caller, with the ratio to a plain set. Each includes the pipe to the client's driver.",
    ),
    Section("The command line", "cli", "figures"),
    Section(
        "With a replica, and on Cluster",
        "topologies",
        "grid",
        """Calls a second from Go on one execution, with the ratio to a lone Redis. All the servers share one core with
        the load, so this shows what each costs and not how far Cluster scales.""",
    ),
    Section(
        "Templates and tasks",
        "evaluated",
        "grid",
        """Calls a second, with the ratio to a plain set through the same client. The sidecar was tuned to the first six
        rows and not to the others. Each run is half as long as usual.""",
    ),
    Section("Templates and tasks, from one caller", "lone", "grid", "Milliseconds, with the ratio to a plain set."),
    Section(
        "Variable nodes",
        "rows",
        "grid",
        "Rows a second through a per-row `Define` of 1,000, from one caller, with the ratio to plain sets from 64.",
    ),
    Section("Encryption", "encryption", "ratios", "Rows that name a size have 16 callers."),
    Section("Features with encryption", "encrypted_features", "grid", "From Go, with the ratio to the clear."),
    Section("Secret variables", "secrets", "grid", "With the ratio to a variable that is not secret."),
    Section(
        "Beside a greedy execution",
        "fairness",
        "figures",
        """Each load runs against a new sidecar. A bystander on another execution makes a small call through the Python
        client every 2 ms, first on the idle sidecar and then under the load, and a stock stub that never retries reads
        every 40 ms. The load's own processes run at idle priority. The sidecar's children and the busy processes share
        its core, and the children's memory is left out. The calls that succeeded are the load's, in two seconds.""",
    ),
    Section(
        "How long Redis is blocked",
        "blocking",
        "figures",
        """The longest command that Redis's latency monitor sees while each case runs once at the default limits, with
        its set-up and clean-up. A transaction counts as one command.""",
    ),
    Section(
        "What stays in Redis",
        "storage memory",
        "figures",
        """Each case runs once at the default limits. Redis's memory is the growth of its `used_memory`. The share that
        is counted is `size_bytes` plus `history_bytes` over that growth, and the rest is Redis's own rounding.""",
    ),
]
