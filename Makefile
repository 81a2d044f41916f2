# make [PG_CONFIG=/path/to/pg_config] [with_libaio=yes|no] [DESTDIR=folder] [install|installcheck|uninstall]
# make [PG_CONFIG=/path/to/pg_config] [DESTDIR=folder] install-monitoring|uninstall-monitoring
# make dist

MODULE_big = bulk_io_elevator
OBJS = bulk_io_elevator.o $(patsubst %.c,%.o,$(sort $(wildcard src/*/*.c)))
PGFILEDESC = "bulk_io_elevator - I/O scheduler that makes bulk work give way to clients"

EXTENSION = bulk_io_elevator
DATA = $(wildcard sql/bulk_io_elevator--*.sql)
HEADERS = src/elevator/bulk_io_elevator.h

NO_INSTALLCHECK = 1
EXTRA_CLEAN = results regression.diffs regression.out

# JIT has nothing to inline here, and bitcode would need the server's own clang.
override with_llvm = no

ifndef with_libaio
with_libaio := $(shell $(CC) -E -include libaio.h -x c /dev/null >/dev/null 2>&1 && echo yes)
endif

# The library has the version of its SQL objects.
LIBRARY_VERSION = $(shell sed -n '/^default_version/s/[^0-9.]//gp' $(srcdir)/$(EXTENSION).control)

PG_CPPFLAGS = -I$(srcdir)/src -DBULK_IO_VERSION='"$(LIBRARY_VERSION)"' $(if $(filter yes,$(with_libaio)),-DUSE_LIBAIO)
SHLIB_LINK = -Wl,--version-script=$(srcdir)/src/server/exports.map -lm -lrt $(if $(filter yes,$(with_libaio)),-laio)

# The archive needs no server.
ifneq ($(MAKECMDGOALS),dist)
PG_CONFIG ?= pg_config
PG_VERSION_TEXT := $(shell $(PG_CONFIG) --version 2>/dev/null)
# Only the second word counts: a vendor's own version may follow.
ifeq ($(filter $(foreach major,15 16 17 18,$(major).% $(major)devel $(major)beta% $(major)rc%),$(word 2,$(PG_VERSION_TEXT))),)
$(error bulk_io_elevator needs PostgreSQL 15 to 18, but $(PG_CONFIG) is $(or $(PG_VERSION_TEXT),missing); run "make PG_CONFIG=/path/to/bin/pg_config", or get such a server with scripts/install-server)
endif

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
endif

$(OBJS): $(wildcard src/*/*.h) $(EXTENSION).control

# The flags that core gives the same loop.
src/write/checksum.o: CFLAGS += $(CFLAGS_UNROLL_LOOPS) $(CFLAGS_VECTORIZE)

# An example with a Makefile is source code; the others configure monitoring tools.
MONITORING = $(filter-out $(dir $(wildcard $(srcdir)/examples/*/Makefile)),$(dir $(wildcard $(srcdir)/examples/*/.)))

.PHONY: install-monitoring uninstall-monitoring installcheck dist

install-monitoring:
	$(MKDIR_P) '$(DESTDIR)$(datadir)/$(EXTENSION)'
	cp -R $(MONITORING) '$(DESTDIR)$(datadir)/$(EXTENSION)'
	chmod -R u=rwX,go=rX '$(DESTDIR)$(datadir)/$(EXTENSION)'

uninstall-monitoring:
	rm -rf '$(DESTDIR)$(datadir)/$(EXTENSION)'

installcheck:
	scripts/installcheck $(PG_CONFIG) $(EXTRA_REGRESS_OPTS)

dist:
	@scripts/make-dist
