# Needs bulk_io_elevator installed in the same server, for its header.
MODULES = rogue_elevators

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
