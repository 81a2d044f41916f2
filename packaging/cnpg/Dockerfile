# An extension image for CloudNativePG, which mounts it beside an unchanged PostgreSQL 18.
# From the project's top folder:
#
#   docker build --pull -f packaging/cnpg/Dockerfile -t registry.example/bulk-io-elevator:18-trixie .
#
# BASE must have the Debian release of the cluster's image, and may be that image.
ARG BASE=postgres:18-trixie

FROM ${BASE} AS build
# CloudNativePG's images run as postgres.  This stage is not shipped.
# hadolint ignore=DL3002
USER 0
RUN apt-get update && apt-get install -y --no-install-recommends \
        gcc make libc6-dev libicu-dev libkrb5-dev libssl-dev postgresql-server-dev-18 \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY Makefile bulk_io_elevator.c bulk_io_elevator.control ./
COPY src src
COPY sql sql
# The context may hold objects that were built for another server.  The cluster's image has no libaio.
RUN export PG_CONFIG=/usr/lib/postgresql/18/bin/pg_config \
    && make clean \
    && make -j"$(nproc)" with_libaio=no DESTDIR=/staged install

FROM scratch
COPY --from=build /staged/usr/lib/postgresql/18/lib /lib
COPY --from=build /staged/usr/share/postgresql/18/extension /share/extension
COPY LICENSE /licenses/bulk_io_elevator/
USER 65532:65532
