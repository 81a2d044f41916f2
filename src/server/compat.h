/*
 * compat.h
 *	  PostgreSQL 18's names, on the older versions too.
 *
 * Code outside this folder is written as for 18, and never tests the version.
 * What an older server only spells differently is mapped here.  What behaves
 * differently has an interface of its own beside this file.
 */
#ifndef BULK_IO_COMPAT_H
#define BULK_IO_COMPAT_H

#include "utils/resowner.h"

#if PG_MAJORVERSION_NUM < 15 || PG_MAJORVERSION_NUM > 18
#error "bulk_io_elevator needs PostgreSQL 15 to 18; build with the pg_config of such a server"
#endif

#include <inttypes.h>

#include "common/relpath.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/proc.h"
#include "storage/smgr.h"
#include "storage/sync.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#if PG_MAJORVERSION_NUM < 16
#include "utils/relfilenodemap.h"

typedef RelFileNode RelFileLocator;

#define spcOid spcNode
#define dbOid dbNode
#define relNumber relNode
#define rlocator rnode
#define xlocators xnodes
#define rd_locator rd_node
#define RelFileLocatorEquals RelFileNodeEquals
#define RelidByRelfilenumber RelidByRelfilenode
#define locator_of_smgr(relation) ((relation)->smgr_rnode.node)

extern void _PG_init(void);

#define get_guc_variables(count) (*(count) = GetNumConfigOptions(), get_guc_variables())

/* There is neither direct I/O nor pg_stat_io. */
#define io_direct_flags 0
#define IO_DIRECT_DATA 1
#define PG_IO_ALIGN_SIZE 4096

typedef enum IOContext
{
	IOCONTEXT_NORMAL,
} IOContext;

#define pgstat_prepare_io_time(track) ((instr_time) {0})
#define pgstat_count_io_op_time(object, context, op, start, count, bytes) ((void) (start))
#else
#include "utils/relfilenumbermap.h"

#define locator_of_smgr(relation) ((relation)->smgr_rlocator.locator)
#endif

#if PG_MAJORVERSION_NUM == 16
#define pgstat_prepare_io_time(track) pgstat_prepare_io_time()
#endif

#if PG_MAJORVERSION_NUM < 17
typedef int ProcNumber;
typedef struct ReadBuffersOperation ReadBuffersOperation;

#define INVALID_PROC_NUMBER (-1)
#define MyProcNumber (MyProc != NULL ? MyProc->pgprocno : INVALID_PROC_NUMBER)
#define AmAutoVacuumWorkerProcess() (MyBackendType == B_AUTOVAC_WORKER)
#define AmAutoVacuumLauncherProcess() (MyBackendType == B_AUTOVAC_LAUNCHER)

/* pg_stat_activity shows them all as "Extension". */
#define WaitEventExtensionNew(name) ((void) (name), PG_WAIT_EXTENSION)

#define WAIT_EVENT_MESSAGE_QUEUE_RECEIVE WAIT_EVENT_MQ_RECEIVE
#define DATA_DIR_SYNC_METHOD_FSYNC RECOVERY_INIT_SYNC_METHOD_FSYNC
#define smgrdestroyall smgrcloseall
#define smgrprefetch(relation, fork, block, count) smgrprefetch(relation, fork, block)

#define pg_atomic_read_membarrier_u32(atomic) pg_atomic_fetch_add_u32(atomic, 0)
#define pg_atomic_read_membarrier_u64(atomic) pg_atomic_fetch_add_u64(atomic, 0)
#define pg_atomic_write_membarrier_u32(atomic, value) ((void) pg_atomic_exchange_u32(atomic, value))
#define pg_atomic_write_membarrier_u64(atomic, value) ((void) pg_atomic_exchange_u64(atomic, value))

extern struct config_generic *get_config_handle(const char *name);
#endif

#if PG_MAJORVERSION_NUM < 18
#define PG_MODULE_MAGIC_EXT(...) PG_MODULE_MAGIC
#define REL_PATH_STR_MAXLEN 127

typedef struct RelPathStr
{
	char		str[REL_PATH_STR_MAXLEN + 1];
} RelPathStr;

extern RelPathStr relation_path(RelFileLocator locator, ForkNumber fork);

#define INJECTION_POINT(name, arg) ((void) 0)
#define IS_INJECTION_POINT_ATTACHED(name) false
#else
#include "utils/injection_point.h"

#define relation_path relpathperm
#endif

/* Before 18, pg_stat_io counts reads and writes in blocks. */
#if PG_MAJORVERSION_NUM == 16 || PG_MAJORVERSION_NUM == 17
#define pgstat_count_io_op_time(object, context, op, start, count, bytes) \
	pgstat_count_io_op_time(object, context, op, start, Max((uint64) (count), (bytes) / BLCKSZ))
#endif

#if PG_MAJORVERSION_NUM < 17

/*
 * Priorities have no effect before 17: within a phase, our resources are
 * released after all of core's.
 */
#define RELEASE_PRIO_FIRST 0
#define RELEASE_PRIO_LAST 0

typedef struct ResourceOwnerDesc
{
	const char *name;
	ResourceReleasePhase release_phase;
	int			release_priority;
	void		(*ReleaseResource) (Datum value);
} ResourceOwnerDesc;

extern void ResourceOwnerEnlarge(ResourceOwner owner);
extern void ResourceOwnerRemember(ResourceOwner owner, Datum value, const ResourceOwnerDesc *kind);
extern void ResourceOwnerForget(ResourceOwner owner, Datum value, const ResourceOwnerDesc *kind);
#endif

/* 0 if nobody has this PGPROC.  Before 17, one that exits leaves its pid and flags there. */
static inline int
process_pid(const volatile PGPROC *process)
{
#if PG_MAJORVERSION_NUM >= 17
	return process->pid;
#else
	return process->procLatch.owner_pid;
#endif
}

#endif							/* BULK_IO_COMPAT_H */
