"""Time and memory as the pool, or the number of relations, grows."""

from bench import tables
from bench.cluster import Cluster, Settings
from bench.errors import verify
from bench.harness import Bench, Workload, each
from bench.results import Sample, Target
from bench.system import GIB, MIB, PAGE, need_memory, private_memory, sampling

FIXED_MEMORY_MB = 32
MEMORY_SHARE_OF_POOL = 0.003
# Few enough for the lock table.
SEQUENCES_PER_TRANSACTION = 1000


def _checkpoint_with_memory(cluster: Cluster, pages: int) -> Sample:
    """Memory is the extension's shared part, plus all that is private to the checkpointer at its peak."""
    checkpointer = cluster.pid_of("checkpointer")
    with sampling(lambda: private_memory(checkpointer), interval=0.02) as readings:
        sample = tables.checkpoint(cluster, pages)
    shared = cluster.sql.value(
        "SELECT coalesce(sum(allocated_size), 0) FROM pg_shmem_allocations WHERE name LIKE 'bulk_io%'"
    )
    verify((shared > 0) == cluster.has_extension, "the extension's shared memory was not found")
    return {"memory": (float(shared) + max(size for _, size in readings)) / MIB, **sample}


def _memory_target(cluster: Cluster) -> Target:
    pool = cluster.sql.value("SELECT pg_size_bytes(current_setting('shared_buffers'))")
    return Target("value", "<", MEMORY_SHARE_OF_POOL * pool / MIB + FIXED_MEMORY_MB)


def scaling(bench: Bench) -> None:
    sizes = {"800 MB": bench.pages(800), "8 GB": bench.pages(8192)}
    need_memory(sum(sizes.values()) * PAGE * 5 // 4)
    clusters = {}
    for side, pages in sizes.items():
        bench.say(f"loading {side}")
        clusters[side] = bench.cluster(bench.ours(tables.pool_for(pages)))
        tables.load(clusters[side].sql, "t", pages)
        clusters[side].sql.run("CHECKPOINT")

    def measure(side: str) -> Sample:
        tables.dirty(clusters[side].sql, "t")
        sample = _checkpoint_with_memory(clusters[side], sizes[side])
        bench.verify_engine(clusters[side], "vectored")
        return {"per GiB": sample["time"] / (sizes[side] * PAGE / GIB), **sample}

    trials = bench.alternate(2, each({side: side for side in sizes}, measure))
    sides = ("800 MB", "8 GB")
    bench.report(trials, "per GiB", ("time per GiB", "s"), Target("ratio", "<", 1.2), sides)
    bench.report(trials, "memory", ("memory", "MB"), _memory_target(clusters["8 GB"]), sides)


def many_relations(bench: Bench) -> None:
    count = bench.pick(50_000, SEQUENCES_PER_TRANSACTION)
    settings = {"shared_buffers": bench.pick("1GB", "128MB")}
    cluster = bench.cluster(settings)

    def for_each_sequence(statement: str) -> None:
        for first in range(0, count, SEQUENCES_PER_TRANSACTION):
            numbers = range(first, first + SEQUENCES_PER_TRANSACTION)
            cluster.sql.run(";".join(statement.format(f"s{number}") for number in numbers))

    def measure(chosen: Settings) -> Sample:
        cluster.start(chosen)
        cluster.sql.run("CHECKPOINT")
        for_each_sequence("SELECT nextval('{}')")
        return _checkpoint_with_memory(cluster, count)

    # A sequence is the cheapest relation that has a page to dirty.
    bench.say(f"creating {count} sequences")
    for_each_sequence("CREATE SEQUENCE {}")
    for_each_sequence("SELECT nextval('{}')")
    trials = bench.alternate(1, each(bench.both(settings), measure))
    bench.report(trials, "memory", ("memory", "MB"), _memory_target(cluster))
    bench.report(trials, "time", ("checkpoint", "s"))


WORKLOADS = (
    Workload("scaling", scaling, 80, "800 MB against 8 GB of dirty buffers"),
    Workload("many-relations", many_relations, 45, "memory with 50,000 dirty relations"),
)
