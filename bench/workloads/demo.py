"""What scripts/demo shows first: one load beside the same clients, with the extension off and then on."""

from bench import day, plots
from bench.bulk import Table
from bench.cluster import Row
from bench.harness import Bench, Workload, each
from bench.results import Chart, Points, Sample
from bench.slow_device import SlowDevice

SIDES = {"without": "off", "with": "on"}
BAR_SECONDS = 2

# The flusher comes 30 to 35 s after the load has begun.
SECONDS = 42

STALLS = """SELECT started_at::time(0), round(longest_wait) AS worst_ms, cause, command, relation
FROM bulk_io_stalls ORDER BY longest_wait DESC LIMIT 5"""


def _as_text(rows: list[Row]) -> str:
    if not rows:
        return "  (no rows)"
    lines = [list(rows[0]), *(["" if cell is None else str(cell) for cell in row.values()] for row in rows)]
    widths = [max(len(cell) for cell in column) for column in zip(*lines, strict=True)]
    return "\n".join("  " + " | ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def demo(bench: Bench) -> None:
    table = Table(bench)
    device = SlowDevice(bench, day.VOLUME_BYTES)
    chosen = day.Day(table.copy, table.create, seconds=SECONDS, lead_in=4, aftermath=2)
    runs: dict[str, day.Lived] = {}
    stalls: dict[str, list[Row]] = {}

    def measure(side: str) -> Sample:
        bench.say(f"{SECONDS} s {side} the extension (bulk_io.enabled = {SIDES[side]})")
        settings = bench.ours({**day.PRODUCTION, "bulk_io.enabled": SIDES[side]})
        cluster = bench.cluster(settings, disk=device.path)
        day.prepare(bench, chosen, cluster, is_tuned=False)
        cluster.sql.run("SELECT bulk_io_reset()")
        run = runs[side] = day.live(bench, chosen, device, cluster)
        stalls[side] = cluster.sql.rows(STALLS)
        cluster.remove()
        return {"p99": run.log.due_between(run.start, float("inf")).p99_ms(), "time": run.end - run.start}

    def curves(step: float) -> dict[str, Points]:
        return {
            f"{side}: COPY took {run.end - run.start:.0f} s": run.log.slowest_ms(run.start, step)
            for side, run in runs.items()
        }

    trials = bench.alternate(1, each({side: side for side in SIDES}, measure))
    bench.report(trials, "p99", ("p99", "ms"), sides=("without", "with"))
    bench.report(trials, "time", ("the COPY's time", "s"), sides=("without", "with"))

    labels = ("seconds from the start of COPY", "slowest transaction, ms")
    title = f"COPY beside 200 transactions a second, on a simulated volume of {chosen.volume.iops:,.0f} IOPS"
    print(f"\n{title}\n{plots.bars(*labels, curves(BAR_SECONDS))}\n\n{STALLS};\n")
    for side, rows in stalls.items():
        print(f"{side.capitalize()} the extension:\n{_as_text(rows)}\n")
    bench.plot(Chart("demo", *labels, {title: curves(0.5)}))


WORKLOADS = (
    Workload("demo", demo, 100, "a COPY beside clients, and its stalls", by_default=False, unpatched=True),
)
