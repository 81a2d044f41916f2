# The official postgres image, with the extension preloaded in the clusters that it creates.
# From the project's top folder:
#
#   docker build --pull -f packaging/docker/Dockerfile --build-arg BASE=postgres:17 -t postgres-bulk-io:17 .
#
# BASE is one of the Debian variants, of 15 to 18.
ARG BASE=postgres:18

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
        gcc make libc6-dev libicu-dev libkrb5-dev libssl-dev "postgresql-server-dev-$PG_MAJOR" \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY Makefile bulk_io_elevator.c bulk_io_elevator.control ./
COPY src src
COPY sql sql
COPY examples examples
# The context may hold objects that were built for another server.  The base image has no libaio.
RUN export PG_CONFIG="/usr/lib/postgresql/$PG_MAJOR/bin/pg_config" \
    && make clean \
    && make -j"$(nproc)" with_libaio=no DESTDIR=/staged install install-monitoring

FROM ${BASE}
COPY --from=build /staged/usr /usr
COPY LICENSE /usr/share/doc/bulk_io_elevator/copyright
# Not on the command line, where it would override the list that a cluster already has.
RUN echo "shared_preload_libraries = 'bulk_io_elevator'" >>"/usr/share/postgresql/$PG_MAJOR/postgresql.conf.sample" \
    && echo 'CREATE EXTENSION IF NOT EXISTS bulk_io_elevator;' >/docker-entrypoint-initdb.d/00-bulk_io_elevator.sql
