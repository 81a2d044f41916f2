"""Crash a cluster once, and recover from that crash as often as wanted."""

import os
import shutil

from bench.cluster import Cluster
from bench.errors import verify
from bench.results import Sample
from bench.system import MIB, run


def _position(text: str) -> int:
    high, low = text.split()[0].split("/")
    return int(high, 16) << 32 | int(low, 16)


class Crash:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._remains = cluster.folder / "crashed"
        last = cluster.sql.value("SELECT pg_walfile_name(pg_current_wal_insert_lsn())")
        cluster.stop("immediate")
        cluster.data.rename(self._remains)
        # Spare segments would only make each copy slow.
        for segment in (self._remains / "pg_wal").glob("0*"):
            if segment.name > last:
                segment.unlink()

    def recover(self, query: str, expected: int) -> Sample:
        """Start a copy of the crashed directory, in which `query` must give `expected`."""
        cluster = self.cluster
        run("cp", "-a", self._remains, cluster.data)
        os.sync()
        cluster.start(cluster.settings)
        found = cluster.sql.value(query)
        verify(found == expected, f"after recovery, {query} gives {found}, not {expected}")
        cluster.stop("immediate")
        shutil.rmtree(cluster.data)

        launched, _ = cluster.logged("starting PostgreSQL")[-1]
        began, first = cluster.logged("redo starts at")[-1]
        ended, last = cluster.logged("redo done at")[-1]
        opened, _ = cluster.logged("database system is ready to accept connections")[-1]
        return {
            "redo": ended - began,
            "replayed": (_position(last) - _position(first)) / MIB,
            "outage": opened - launched,
        }
