"""What clients feel of a CHECKPOINT on a cloud volume."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from threading import Timer

from bench import pgbench, plots, tables, volumes
from bench.cluster import DIRECT, Settings
from bench.errors import verify, verify_about
from bench.harness import Bench, Workload, each, least
from bench.results import Chart, Points, Sample, Target
from bench.slow_device import Volume
from bench.system import GIB, KIB, MIB, wait_until
from bench.volumes import COMMON, FAST, SLOW, Episode, Rig

PGBENCH_TABLES = (pgbench.ACCOUNTS, f"{pgbench.ACCOUNTS}_pkey")
COPY_MIB = 700
WAL_SEGMENTS = 64

# A CHECKPOINT command ignores stock's schedule, which leaves only the settings for writeback to tune.
TUNINGS: dict[str, Settings] = {
    f"checkpoint_flush_after = {size}": {"checkpoint_flush_after": size, "backend_flush_after": "256kB"}
    for size in ("0", "32kB", "256kB", "2MB")
}

HALVING_AFTER_SECONDS = 3
RECOVERY_SECONDS = 2

# Only its requests are scarce, so a checkpoint is fast only while they are large.
BURSTY = Volume(300, 125, service_ms=0.2, burst_ms=20)
CRAWLING = Volume(150, 100, service_ms=1)
SPREAD_SECONDS = 15


class Scattered:
    """A table of which each checkpoint finds `blocks` dirty: unless changed, a random quarter."""

    def __init__(
        self, bench: Bench, volume: Volume, mib: int, extra: Settings | None = None, size: int = 4 * GIB
    ) -> None:
        pages = bench.pages(mib)
        self.settings = {**tables.pool_for(pages + bench.pages(256)), **(extra or {})}
        self.rig = Rig(bench, volume, self.settings, size)
        self.blocks = tables.random_quarter(pages)
        tables.load(self.rig.cluster.sql, "t", pages)
        self.rig.load_pgbench(WAL_SEGMENTS)

    def start(self, settings: Settings) -> None:
        self.rig.start(settings, "t", *PGBENCH_TABLES)

    def dirty(self) -> None:
        tables.dirty(self.rig.cluster.sql, "t", self.blocks)

    def episode(
        self, load: tuple[str, ...] = volumes.LOAD, around: float = volumes.LEAD_IN_SECONDS
    ) -> Episode:
        self.dirty()
        episode = self.rig.episode(load, around)
        written = self.rig.cluster.last_buffers()
        verify(written >= len(self.blocks), "the checkpoint did not write the dirty pages")
        return episode


def _after_a_load(rig: Rig) -> Episode:
    rows = rig.bench.pick(COPY_MIB, 32) * MIB // KIB
    rig.cluster.sql.run("DROP TABLE IF EXISTS loaded; CREATE TABLE loaded (pad text); CHECKPOINT")
    rig.cluster.sql.run(f"COPY loaded FROM PROGRAM 'yes {'x' * 980} | head -n {rows}'")
    verify_about("bytes loaded", rig.cluster.sql.value("SELECT pg_relation_size('loaded')"), rows * KIB)
    return rig.episode()


def _tune(bench: Bench, table: Scattered, case: str, episode: Callable[[], Episode]) -> Settings:
    """The stock settings under which one checkpoint was felt least."""

    def measure(tuning: Settings) -> Sample:
        table.start({**table.settings, **tuning})
        return {"p99": episode().during.p99_ms()}

    trials = bench.alternate(1, each(TUNINGS, measure))
    best = least(trials, "p99")
    bench.report(trials, "p99", (f"{case}: p99 of stock's best tuning, in its trial", "ms"), sides=("", best))
    return {**table.settings, **TUNINGS[best]}


def _compare(bench: Bench, table: Scattered, case: str, episode: Callable[[], Episode], calm: float) -> None:
    def measure(settings: Settings) -> Sample:
        table.start(settings)
        return table.rig.phase(episode).sample()

    tuned = _tune(bench, table, case, episode)
    trials = bench.alternate(1, each({**volumes.sides(bench, table.settings), "tuned": tuned}, measure))
    stock = median(row["p99"] for row in trials["stock"])
    unfelt = Target("value", "≤", max(stock / 20, calm + 10))
    volumes.report(bench, trials, "p99", (f"{case}: p99", "ms"), unfelt)
    bench.report(trials, "p99", (f"{case}: p99", "ms"), sides=("tuned", "ours"))
    bench.report(trials, "first p99", (f"{case}: p99, first checkpoint after a start", "ms"), unfelt)
    volumes.report(bench, trials, "time", (f"{case}: checkpoint", "s"), Target("ratio", "≤", 1.75))


def on_volume(volume: Volume, mib: int, bench: Bench) -> None:
    table = Scattered(bench, volume, mib)
    table.start(table.settings)
    trials = bench.alternate(
        1, {"stock": lambda: {"p99": table.rig.run_clients(table.rig.phase_seconds).p99_ms()}}
    )
    bench.report(trials, "p99", ("no checkpoint: p99", "ms"), sides=("", "stock"))
    calm = median(row["p99"] for row in trials["stock"])

    _compare(bench, table, "scattered", table.episode, calm)
    _compare(bench, table, "after a load", partial(_after_a_load, table.rig), calm)


def halving(bench: Bench) -> None:
    table = Scattered(bench, COMMON, 1024)
    rig = table.rig
    after = bench.pick(HALVING_AFTER_SECONDS, 0.05)
    recovery = bench.pick(RECOVERY_SECONDS, 0.05)

    def episode() -> Episode:
        table.dirty()
        halve = Timer(volumes.LEAD_IN_SECONDS + after, rig.device.set, [COMMON.halved()])
        halve.start()
        try:
            return rig.episode()
        finally:
            halve.cancel()

    def measure(settings: Settings) -> Sample:
        table.start(settings)
        episodes = rig.phase(episode).episodes

        def p99(start: float, end: float) -> float:
            parts = (one.during.due_between(one.start + start, one.start + end) for one in episodes)
            return pgbench.pooled(parts).p99_ms()

        return {
            "before": p99(0, after),
            "just after": p99(after, after + recovery),
            "later": p99(after + recovery, 1e6),
        }

    trials = bench.alternate(1, each(volumes.sides(bench, table.settings), measure))
    bench.report(trials, "before", ("p99 before the halving", "ms"))
    bench.report(trials, "just after", ("p99 in the 2 s after it", "ms"))
    back = Target("value", "≤", median(row["before"] for row in trials["ours"]) + 10)
    volumes.report(bench, trials, "later", ("p99 from then on", "ms"), back)


def bursts(bench: Bench) -> None:
    """Credit for bursts only adds to a volume, so it must make a checkpoint no slower and no more felt."""
    mib = 256
    table = Scattered(bench, BURSTY, mib, size=3 * GIB // 2)
    table.blocks = list(range(bench.pages(mib)))
    ours = bench.ours(table.settings)
    chosen = {
        "stock": (table.settings, BURSTY),
        "ours": (ours, BURSTY),
        "no bursts": (ours, BURSTY._replace(burst_ms=0)),
    }

    def measure(side: tuple[Settings, Volume]) -> Sample:
        settings, table.rig.volume = side
        table.start(settings)
        episode = table.episode(("--skip-some-updates", "--client=16", "--rate=60"))
        return {"p99": episode.during.p99_ms(), "time": episode.end - episode.start}

    trials = bench.alternate(3, each(chosen, measure))
    bench.report(trials, "time", ("checkpoint", "s"), Target("ratio", "≤", 1.75))
    bench.report(trials, "p99", ("p99", "ms"))
    for metric, title in (("time", ("checkpoint", "s")), ("p99", ("p99", "ms"))):
        bench.report(trials, metric, title, Target("ratio", "≤", 1.25), ("no bursts", "ours"))


def spread_on_slow_volume(bench: Bench) -> None:
    """The checkpoint has a day, so only bulk_io.min_write_rate makes it faster than stock's."""
    table = Scattered(bench, CRAWLING, bench.pick(128, 1024), size=3 * GIB // 2)
    cluster = table.rig.cluster
    light = ("--skip-some-updates", "--rate=20")

    def measure(settings: Settings) -> Sample:
        table.start(settings)
        table.dirty()
        begun = len(cluster.logged("checkpoint starting:"))
        with cluster.connect() as session, ThreadPoolExecutor() as pool:
            backup = pool.submit(session.run, "SELECT pg_backup_start('spread', fast => false)")
            try:
                wait_until(lambda: len(cluster.logged("checkpoint starting:")) > begun, "a checkpoint")
                log = table.rig.run_clients(bench.pick(SPREAD_SECONDS, 1), light)
                verify(not backup.done(), "the checkpoint ended before the clients did")
            finally:
                cluster.sql.run("CHECKPOINT")
            backup.result()
        return {"p50": median(taken for _, taken in log.transactions) * 1000, "p99": log.p99_ms()}

    trials = bench.alternate(1, each(volumes.sides(bench, table.settings), measure))
    volumes.report(bench, trials, "p50", ("p50", "ms"), Target("ratio", "≤", 1.1))
    volumes.report(bench, trials, "p99", ("p99", "ms"))


def readers(bench: Bench) -> None:
    """Under direct I/O, every miss in the pool is a request to the volume."""
    table = Scattered(bench, COMMON, 512, DIRECT)
    rig = table.rig
    pages = bench.pages(1536)
    tables.load(rig.cluster.sql, "cold", pages)
    rig.cluster.sql.run("CHECKPOINT")
    script = bench.folder / "read.sql"
    script.write_text(
        f"\\set block random(0, {pages - 1})\n"
        "SELECT id FROM cold WHERE ctid = format('(%s,1)', :block::int)::tid\n"
    )
    chosen = {
        **volumes.sides(bench, table.settings),
        "yield off": bench.ours({**table.settings, "bulk_io.yield": "off"}),
    }

    def measure(load: tuple[str, ...], settings: Settings) -> Sample:
        rig.start(settings, "t")

        def episode() -> Episode:
            # Readers that found the pool full would evict the dirty pages.
            rig.cluster.sql.run("SELECT pg_buffercache_evict_relation('cold')")
            return table.episode(load)

        return rig.phase(episode).sample()

    steady = (f"--file={script}", "--client=16", "--rate=400")
    trials = bench.alternate(1, each(chosen, partial(measure, steady)))
    volumes.report(bench, trials, "p99", ("400 reads a second: p99", "ms"))
    bench.report(trials, "p99", ("400 reads a second: p99", "ms"), sides=("yield off", "ours"))
    bench.report(trials, "time", ("400 reads a second: checkpoint", "s"))

    flat_out = {side: chosen[side] for side in ("yield off", "ours")}
    trials = bench.alternate(1, each(flat_out, partial(measure, (f"--file={script}", "--client=16"))))
    title = ("readers saturate the volume: checkpoint", "s")
    bench.report(trials, "time", title, Target("ratio", "≤", 2), ("yield off", "ours"))


def no_clients(bench: Bench) -> None:
    table = Scattered(bench, FAST, 512)
    chosen = {
        "stock": table.settings,
        "yield off": bench.ours({**table.settings, "bulk_io.yield": "off"}),
        "ours": bench.ours(table.settings),
    }

    def measure(settings: Settings) -> Sample:
        table.start(settings)
        table.dirty()
        with table.rig.device.limited(FAST):
            return table.rig.cluster.timed_checkpoint()

    trials = bench.alternate(3, each(chosen, measure))
    bench.report(trials, "time", ("scattered: checkpoint", "s"))
    bench.report(
        trials, "time", ("scattered: checkpoint", "s"), Target("ratio", "≤", 1.05), ("yield off", "ours")
    )


def timeline(bench: Bench) -> None:
    table = Scattered(bench, COMMON, 512, size=2 * GIB)
    around = bench.pick(3, 1)
    episodes: dict[str, Episode] = {}

    def measure(side: str) -> Sample:
        table.start(bench.both(table.settings)[side])
        episode = episodes[side] = table.episode(around=around)
        return {"p99": episode.during.p99_ms(), "time": episode.end - episode.start}

    trials = bench.alternate(1, {side: partial(measure, side) for side in ("stock", "ours")})
    bench.report(trials, "p99", ("one checkpoint: p99", "ms"))
    bench.report(trials, "time", ("one checkpoint: time", "s"))

    def curves(step: float) -> dict[str, Points]:
        named = {"stock": episodes["stock"], "bulk_io_elevator": episodes["ours"]}
        return {
            f"{name}, {one.end - one.start:.1f} s": one.log.slowest_ms(one.start, step)
            for name, one in named.items()
        }

    labels = ("seconds from the start of CHECKPOINT", "slowest transaction, ms")
    title = f"400 transactions a second on a simulated volume of {COMMON.iops:,.0f} IOPS"
    print(f"\n{title}\n{plots.bars(*labels, curves(1))}\n")
    bench.plot(Chart("timeline", *labels, {title: curves(0.25)}))


WORKLOADS = (
    Workload(
        "timeline", timeline, 40, "latency over time through one CHECKPOINT on a cloud volume", unpatched=True
    ),
    *(
        Workload(
            f"volume-{volume.iops}",
            partial(on_volume, volume, mib),
            560,
            f"CHECKPOINT under load on {volume}",
            unpatched=True,
        )
        for volume, mib in ((SLOW, 256), (COMMON, 512), (FAST, 1024))
    ),
    Workload("halving", halving, 130, "the volume's capacity halves in mid-checkpoint", unpatched=True),
    Workload("bursts", bursts, 110, "CHECKPOINT on a volume with 20 ms of credit for bursts", unpatched=True),
    Workload("spread-150", spread_on_slow_volume, 60, "a spread checkpoint on 150 IOPS", unpatched=True),
    Workload("readers", readers, 260, "clients that read from the volume, and that saturate it"),
    Workload("no-clients", no_clients, 40, "yielding on and off, with nobody to yield to", unpatched=True),
)
