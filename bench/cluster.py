"""A throwaway PostgreSQL cluster, and sessions in it."""

import os
import pwd
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import dict_row

from bench.errors import verify
from bench.system import cpu_seconds, run, timed, wait_until

Settings = Mapping[str, str | int]
Row = dict[str, Any]

EXTENSION = "bulk_io_elevator"
WORKER = "bulk_io worker"
DIRECT: Settings = {"debug_io_direct": "data"}

# Nothing starts by itself in the middle of a measurement.
BASE_SETTINGS: Settings = {
    "listen_addresses": "",
    "autovacuum": "off",
    "checkpoint_timeout": "1d",
    "max_wal_size": "64GB",
    "min_wal_size": "4GB",
    "log_checkpoints": "on",
    "log_line_prefix": "%n [%p] ",
}

CHECKPOINT_LINE = re.compile(
    r"checkpoint complete: wrote (\d+) buffers.* write=([\d.]+) s, sync=([\d.]+) s.* sync files=(\d+)"
)


@dataclass(frozen=True)
class Installation:
    """The server's programs, and the account that runs them."""

    prefix: Path
    user: str
    sockets: Path

    def command(self, program: str, under: Sequence[str] = ()) -> list[str]:
        words = [*under, str(self.prefix / "bin" / program)]
        if os.geteuid() != 0:
            return words
        group = str(pwd.getpwnam(self.user).pw_gid)
        return ["setpriv", "--reuid", self.user, "--regid", group, "--clear-groups", *words]

    @contextmanager
    def with_extension_of(self, other: Path) -> Iterator[None]:
        """Servers that start meanwhile get the extension of another copy of this installation."""
        names = [
            file.relative_to(other)
            for suffix in ("so", "control")
            for file in other.rglob(f"{EXTENSION}.{suffix}")
        ]

        # Renaming leaves running servers the file that they have mapped.
        def swap() -> None:
            for name in names:
                aside = (self.prefix / name).rename(other / "aside")
                (other / name).rename(self.prefix / name)
                aside.rename(other / name)

        swap()
        try:
            yield
        finally:
            swap()

    def make_folder(self, parent: Path, prefix: str) -> Path:
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        os.chown(folder, pwd.getpwnam(self.user).pw_uid, -1)
        return folder


class LoggedCheckpoint(NamedTuple):
    buffers: int
    write_time: float
    sync_time: float
    files: int


class Session:
    def __init__(self, address: str) -> None:
        self._connection = psycopg.connect(address, autocommit=True, row_factory=dict_row)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def run(self, sql: str) -> None:
        self._connection.execute(sql, prepare=False)

    def rows(self, sql: str) -> list[Row]:
        return self._connection.execute(sql, prepare=False).fetchall()

    def row(self, sql: str) -> Row:
        return self.rows(sql)[0]

    def value(self, sql: str) -> Any:
        return next(iter(self.row(sql).values()))

    def own_io(self, column: str, where: str) -> float:
        """This session's part of a column of pg_stat_io, so far."""
        self.run("SELECT pg_stat_force_next_flush()")
        source = "pg_stat_get_backend_io(pg_backend_pid())"
        return float(self.value(f"SELECT coalesce(sum({column}), 0) FROM {source} WHERE {where}"))


class Cluster:
    """Runs as stock or with the extension, according to the settings that start it."""

    def __init__(self, installation: Installation, folder: Path, wal_disk: Path | None = None) -> None:
        self.installation = installation
        self.folder = folder
        self.data = folder / "data"
        self.settings: Settings = {}
        self._socket = installation.make_folder(installation.sockets, "socket.")
        self._log = self._socket / "server.log"
        options = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username=bench"]
        if wal_disk is not None:
            options.append(f"--waldir={installation.make_folder(wal_disk, 'wal.')}")
        self._run("initdb", *options)
        with (self.data / "postgresql.conf").open("a") as file:
            file.write("include 'bench.conf'\n")

    def _run(self, program: str, *arguments: str) -> None:
        run(*self.installation.command(program), "-D", self.data, *arguments)

    def address(self, database: str = "postgres") -> str:
        return f"host='{self._socket}' port=5432 user=bench dbname={database}"

    def connect(self, database: str = "postgres") -> Session:
        return Session(self.address(database))

    @cached_property
    def sql(self) -> Session:
        """A session that lasts until the server stops."""
        return self.connect()

    @property
    def has_extension(self) -> bool:
        return EXTENSION in str(self.settings.get("shared_preload_libraries"))

    def has_feature(self, name: str) -> bool:
        return bool(self.sql.rows(f"SELECT 1 FROM bulk_io_status() WHERE feature = '{name}' AND active"))

    @property
    def is_patched(self) -> bool:
        """Only the extension can tell."""
        return self.has_feature("core_hook")

    def _configure(self, settings: Settings) -> None:
        self.settings = settings
        everything: Settings = {**BASE_SETTINGS, "unix_socket_directories": str(self._socket), **settings}
        lines = (f"{name} = '{value}'\n" for name, value in everything.items())
        (self.data / "bench.conf").write_text("".join(lines))

    def start(self, settings: Settings) -> None:
        self.stop()
        self._configure(settings)
        self._run("pg_ctl", "start", "--timeout=600", f"--log={self._log}")
        for name in ["pg_prewarm", "pg_buffercache"] + [EXTENSION] * self.has_extension:
            if not (self.data / "standby.signal").exists():
                self.sql.run(f"CREATE EXTENSION IF NOT EXISTS {name}")
        # The server only warns of a module's setting that is misspelt or out of range.
        for line in self.log().splitlines():
            verify(not ("WARNING" in line and "bulk_io." in line), line)

    def timed_start(self) -> float:
        """The seconds until it accepts connections, with the settings that it had."""
        self.start(self.settings)
        return self.logged("database system is ready")[-1][0] - self.logged("starting PostgreSQL")[-1][0]

    def follow(self, primary: "Cluster") -> None:
        """Become a stopped standby of the primary."""
        self.stop("immediate")
        shutil.rmtree(self.data)
        self._run(
            "pg_basebackup", "--checkpoint=fast", "--write-recovery-conf", f"--dbname={primary.address()}"
        )

    def catch_up(self, primary: "Cluster") -> None:
        end = primary.sql.value("SELECT pg_current_wal_lsn()")
        wait_until(
            lambda: self.sql.value(f"SELECT pg_last_wal_replay_lsn() >= '{end}'"), "replay", timeout=600
        )

    def reload(self, changes: Settings) -> None:
        self._configure({**self.settings, **changes})
        self.sql.run("SELECT pg_reload_conf()")

    def stop(self, mode: str = "fast") -> None:
        if "sql" in vars(self):
            self.sql.close()
            del self.sql
        if (self.data / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--timeout=600", f"--mode={mode}")

    def remove(self) -> None:
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def log(self) -> str:
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def logged(self, message: str) -> list[tuple[float, str]]:
        """(Unix time, the rest of the line) for each message that begins so."""
        lines = re.findall(rf"^([\d.]+) \S+ LOG:  {re.escape(message)}(.*)", self.log(), re.MULTILINE)
        return [(float(at), rest) for at, rest in lines]

    def logged_checkpoints(self) -> list[LoggedCheckpoint]:
        return [
            LoggedCheckpoint(int(buffers), float(write), float(sync), int(files))
            for buffers, write, sync, files in CHECKPOINT_LINE.findall(self.log())
        ]

    def pid_of(self, backend_type: str) -> int:
        query = f"SELECT pid FROM pg_stat_activity WHERE backend_type = '{backend_type}'"
        wait_until(lambda: self.sql.rows(query), f"a process of type {backend_type}", timeout=10)
        return int(self.sql.value(query))

    def last_checkpoint(self) -> Row:
        # A worker makes its row just after the checkpoint's end.
        wait_until(lambda: not self.sql.rows("TABLE bulk_io_progress"), "the checkpoint's row", timeout=60)
        return self.sql.row("SELECT * FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1")

    def last_buffers(self) -> int:
        """What the last checkpoint wrote.  An unpatched server logs only its own part."""
        logged = self.logged_checkpoints()[-1].buffers
        if not self.has_extension or self.is_patched:
            return logged
        return logged + int(self.last_checkpoint()["buffers_written"])

    def timed_checkpoint(self) -> dict[str, float]:
        checkpointer = self.pid_of("checkpointer")
        cpu = cpu_seconds(checkpointer)
        elapsed = timed(self.sql.run, "CHECKPOINT")
        cpu = cpu_seconds(checkpointer) - cpu
        logged = self.logged_checkpoints()[-1]
        return {
            "time": elapsed,
            "cpu": cpu,
            "buffers": self.last_buffers(),
            "files": logged.files,
            "sync": logged.sync_time,
            "write+sync": logged.write_time + logged.sync_time,
        }

    def stock_up_wal(self, segments: int) -> None:
        """A server in service recycles its segments.  The next checkpoint frees these."""
        for _ in range(segments):
            self.sql.run("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()")

    def use_up_wal(self) -> None:
        """Go on to the last file that there is, as on a cluster that has never recycled any."""
        last = "SELECT max(name) FROM pg_ls_waldir() WHERE name ~ '^0'"
        while self.sql.value(f"SELECT ({last}) > pg_walfile_name(pg_current_wal_insert_lsn())"):
            self.stock_up_wal(1)

    def wal_segments(self) -> int:
        return int(self.sql.value("SELECT count(*) FROM pg_ls_waldir()"))

    def add_tablespace(self, name: str, parent: Path) -> None:
        folder = self.installation.make_folder(parent, f"{name}.")
        self.sql.run(f"CREATE TABLESPACE {name} LOCATION '{folder}'")

    def files_of(self, *relations: str) -> list[Path]:
        """Every segment of every fork."""
        paths = [self.data / self.sql.value(f"SELECT pg_relation_filepath('{name}')") for name in relations]
        return paths + [other for path in paths for other in path.parent.glob(f"{path.name}[._]*")]

    @contextmanager
    def session_with(self, settings: Settings) -> Iterator[Session]:
        with self.connect() as session:
            for name, value in settings.items():
                session.run(f"SET {name} = '{value}'")
            yield session
