# Needs bulk_io_elevator installed in the same server, for its header.
MODULES = reverse_elevator

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
