"""Tables of one row a page, and the cheapest way to dirty exactly the pages wanted."""

import random
from collections.abc import Iterable

from bench.cluster import Cluster, Session, Settings
from bench.errors import verify_about
from bench.results import Sample
from bench.system import MIB, PAGE


def pool_for(pages: int) -> Settings:
    """A buffer pool that holds so many pages without evicting any."""
    return {"shared_buffers": f"{pages * PAGE // MIB * 21 // 20 + 64}MB"}


def loading_sql(name: str, pages: int, tablespace: str = "pg_default") -> str:
    return (
        f"CREATE TABLE {name} (id int, pad text) WITH (fillfactor = 10) TABLESPACE {tablespace};"
        f"INSERT INTO {name} SELECT generate_series(1, {pages}), repeat('x', 400)"
    )


def load(session: Session, name: str, pages: int, tablespace: str = "pg_default") -> None:
    session.run(loading_sql(name, pages, tablespace))
    # The first reader sets hint bits, and so would dirty every page that it passes.
    session.run(f"SELECT count(*) FROM {name}")


def prewarm(session: Session, name: str) -> None:
    session.run(f"SELECT pg_prewarm('{name}')")


def dirtying_sql(name: str, blocks: Iterable[int] | None = None) -> str:
    """Lock a row in each page.  Unlike UPDATE, this leaves nothing to prune, and no row moves."""
    where = ""
    if blocks is not None:
        rows = ",".join(f'"({block},1)"' for block in blocks)
        where = f"WHERE ctid = ANY ('{{{rows}}}'::tid[])"
    return f"SELECT count(*) FROM (SELECT FROM {name} {where} FOR UPDATE) locked"


def dirty(session: Session, name: str, blocks: Iterable[int] | None = None) -> None:
    session.run(dirtying_sql(name, blocks))


def random_quarter(pages: int) -> list[int]:
    return sorted(random.Random(0).sample(range(pages), pages // 4))


def checkpoint(cluster: Cluster, expected_pages: int) -> Sample:
    sample = cluster.timed_checkpoint()
    verify_about("buffers written by the checkpoint", sample["buffers"], expected_pages)
    return sample
