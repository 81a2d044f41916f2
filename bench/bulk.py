"""The kinds of bulk work, and the table that they are done on."""

from collections.abc import Callable

from bench.cluster import Cluster
from bench.harness import Bench
from bench.system import run, wait_until

ROWS = 1_500_000
QUICK_ROWS = 20_000


class Table:
    """About 330 MB, which only the work touches."""

    def __init__(self, bench: Bench) -> None:
        self._rows = bench.pick(ROWS, QUICK_ROWS)
        self._file = bench.folder / "rows"
        with self._file.open("w") as file:
            file.writelines(
                f"{row}\t{row * 7919 % self._rows}\t{row:032x}\t{'x' * 150}\n" for row in range(self._rows)
            )

    def create(self, cluster: Cluster) -> None:
        cluster.sql.run(
            "CREATE TABLE big (id int, shuffled int, tag text, pad text) WITH (autovacuum_enabled = off)"
        )

    def copy(self, cluster: Cluster) -> None:
        cluster.sql.run(f"COPY big FROM '{self._file}'")

    def load(self, cluster: Cluster) -> None:
        self.create(cluster)
        self.copy(cluster)
        cluster.sql.run("ALTER TABLE big ADD PRIMARY KEY (id)")
        cluster.sql.run("VACUUM (ANALYZE) big")

    def load_and_thin(self, cluster: Cluster) -> None:
        self.load(cluster)
        cluster.sql.run("DELETE FROM big WHERE id % 10 = 0")

    def load_for_autovacuum(self, cluster: Cluster) -> None:
        self.load_and_thin(cluster)
        cluster.sql.run("CREATE INDEX ON big (shuffled); CREATE INDEX ON big (tag)")


def command(sql: str) -> Callable[[Cluster], None]:
    return lambda cluster: cluster.sql.run(sql)


update = command("UPDATE big SET shuffled = shuffled + 1 WHERE id % 3 = 0")
vacuum = command("VACUUM big")
rewrite = command("VACUUM FULL big")
index = command("CREATE INDEX CONCURRENTLY ON big (tag)")


def autovacuum(cluster: Cluster) -> None:
    count = "SELECT autovacuum_count FROM pg_stat_user_tables WHERE relname = 'big'"
    before = cluster.sql.value(count)
    cluster.sql.run("ALTER TABLE big SET (autovacuum_enabled = on, autovacuum_vacuum_scale_factor = 0.01)")
    wait_until(lambda: cluster.sql.value(count) > before, "autovacuum", timeout=600, pause=0.1)
    cluster.sql.run("ALTER TABLE big SET (autovacuum_enabled = off)")


def dump(cluster: Cluster) -> None:
    run(*cluster.installation.command("pg_dump"), "--file=/dev/null", "--no-sync", cluster.address())


def backup(cluster: Cluster) -> None:
    options = ("--pgdata=-", "--format=tar", "--wal-method=none", "--checkpoint=fast")
    program = (*cluster.installation.command("pg_basebackup"), *options, f"--dbname={cluster.address()}")
    run("sh", "-c", '"$@" > /dev/null', "sh", *program)
