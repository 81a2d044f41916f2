#!/usr/bin/python3
"""Make the queries for postgres_exporter and CloudNativePG from sql_exporter.yml.

sql_exporter names a metric sql_<query>, and puts the column's name in the label "col".  The other two
name it <key>_<column>, where no two queries may have the same key.  So each column becomes a row here,
and the name is split at its last underscore.  Where that would give two queries one key, the name gets
the suffix _value instead, which Prometheus takes off again.
"""

import argparse
import sys
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).resolve().parent.parent / "examples" / "prometheus"
SOURCE = "sql_exporter.yml"
NOTICE = f"# Made from {SOURCE} by scripts/make_exporter_queries.py; do not edit.\n"

POSTGRES_EXPORTER_USAGE = """\
#   prometheus-postgres-exporter --extend.query-path postgres_exporter.yml
# Connect as a member of pg_monitor, to a database that has the extension.
# The rules and the dashboard need the relabelling in prometheus.yml.
"""

CLOUDNATIVEPG_USAGE = """\
# Apply this in the cluster's namespace, and name it in the Cluster:
#   spec:
#     monitoring:
#       customQueriesConfigMap:
#         - {name: bulk-io-queries, key: queries}
# The rules and the dashboard need the relabelling in cloudnativepg_podmonitor.yml.
"""


class SourceError(Exception):
    """The source has something that the other exporters cannot be given."""


@dataclass(frozen=True)
class Query:
    """One of sql_exporter's, under the name of its metric."""

    name: str
    help: str
    labels: list[str]
    values: list[str]
    sql: str

    def subquery(self) -> str:
        return f"(\n{textwrap.indent(self.sql.strip().removesuffix(';'), '  ')}\n)"


def read_queries(path: Path) -> dict[str, Query]:
    queries: dict[str, Query] = {}
    for job in yaml.safe_load(path.read_text())["jobs"]:
        for entry in job["queries"]:
            name = f"sql_{entry['name']}"
            if name in queries:
                raise SourceError(f"there are two queries for {name}")
            queries[name] = Query(
                name, entry["help"], entry.get("labels", []), entry["values"], entry["query"]
            )
    return queries


def rows_sql(query: Query, column: str) -> str:
    """CloudNativePG needs just the columns that are declared, with the labels in the same order."""
    labels = "".join(f'q."{label}", ' for label in query.labels)
    rows = ",\n".join(f"  ('{value}', q.\"{value}\"::float8)" for value in query.values)
    return (
        f'SELECT {labels}v.col, v.value AS "{column}"\n'
        f"FROM {query.subquery()} q, LATERAL (VALUES\n{rows}\n) v (col, value)\n"
    )


def histogram_sql(buckets: Query, total: Query, column: str) -> str:
    """The bounds and the counts as arrays.  The exporters add the last bucket themselves."""
    if buckets.labels != ["le"] or total.labels or len(buckets.values) != 1 or len(total.values) != 1:
        raise SourceError(f'{buckets.name} and its sum must have one value each, and no label but "le"')
    count = f'"{buckets.values[0]}"'
    finite = "ORDER BY le::float8) FILTER (WHERE le <> '+Inf')"
    return (
        f'SELECT array_agg(le::float8 {finite} AS "{column}",\n'
        f'       array_agg({count} {finite} AS "{column}_bucket",\n'
        f'       max({count}) AS "{column}_count",\n'
        f'       max(s."{total.values[0]}") AS "{column}_sum"\n'
        f"FROM {buckets.subquery()} b, {total.subquery()} s\n"
    )


def translate(queries: dict[str, Query]) -> dict[str, dict[str, object]]:
    """The format that both exporters read."""
    histograms = {name.removesuffix("_bucket") for name in queries if name.endswith("_bucket")}
    parts = {name + suffix for name in histograms for suffix in ("_sum", "_count")}
    if missing := parts - queries.keys():
        raise SourceError(f"a histogram lacks {', '.join(sorted(missing))}")
    metrics = {name.removesuffix("_bucket"): query for name, query in queries.items() if name not in parts}
    claims = Counter([*metrics, *(name.rpartition("_")[0] for name in metrics)])

    entries: dict[str, dict[str, object]] = {}
    for name, query in metrics.items():
        key, _, column = name.rpartition("_")
        if claims[key] > 1:
            if name in histograms:
                raise SourceError(f"the histogram {name} needs a name that no other shares up to {key}")
            key, column = name, "value"
        if name in histograms:
            sql, labels, usage = histogram_sql(query, queries[f"{name}_sum"], column), [], "HISTOGRAM"
        else:
            sql, labels = rows_sql(query, column), [*query.labels, "col"]
            usage = "COUNTER" if name.endswith("_total") else "GAUGE"
        columns = [{label: {"usage": "LABEL"}} for label in labels]
        columns.append({column: {"usage": usage, "description": query.help}})
        entries[key] = {"query": sql, "metrics": columns}
    return entries


class Dumper(yaml.SafeDumper):
    """Keeps SQL readable."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


Dumper.add_representer(str, Dumper.represent_text)


def to_yaml(document: object) -> str:
    return str(yaml.dump(document, Dumper=Dumper, sort_keys=False, width=200))


def make_files(source: Path) -> dict[str, str]:
    entries = translate(read_queries(source))
    # To postgres_exporter, "master" means the database that it was given, and not those that it
    # discovers.  To CloudNativePG it would mean no standby.
    for_one_database = {key: entry | {"master": True} for key, entry in entries.items()}
    config_map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "bulk-io-queries", "labels": {"cnpg.io/reload": ""}},
        "data": {"queries": to_yaml(entries)},
    }
    return {
        "postgres_exporter.yml": NOTICE + POSTGRES_EXPORTER_USAGE + to_yaml(for_one_database),
        "cloudnativepg.yml": NOTICE + CLOUDNATIVEPG_USAGE + to_yaml(config_map),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=EXAMPLES, help=f"has {SOURCE}, and gets the other two files"
    )
    folder = parser.parse_args().folder
    try:
        for name, text in make_files(folder / SOURCE).items():
            (folder / name).write_text(text)
    except KeyError as error:
        sys.exit(f"{folder / SOURCE}: {error} is missing")
    except (SourceError, yaml.YAMLError) as error:
        sys.exit(f"{folder / SOURCE}: {error}")
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
