/*
 * engine.h
 *	  How a run of adjacent pages gets into its file, and a file onto the disk.
 *
 * An engine sees private copies of the pages, and never the buffers.  It hands
 * a run back only once all of it is written and the sync request is filed;
 * otherwise it raises an error.
 *
 * To write, a process gets an engine from engine_open() and gives it to the
 * writer, which calls start() and finish() in any order, and at last close().
 * The checkpointer calls sync() with no writer active, and without open() or
 * close().  A new engine is one file that fills in the table below, and its
 * name in engine.c and settings.c.
 */
#ifndef BULK_IO_ENGINE_H
#define BULK_IO_ENGINE_H

#include "access/xlogdefs.h"
#include "base/settings.h"
#include "server/compat.h"

typedef struct Run
{
	RelFileLocator locator;
	ForkNumber	fork;
	BlockNumber block;
	int			count;
	void	   *pages[MAX_RUN_BLOCKS];

	/* The rest is the writer's. */
	int			buffers[MAX_RUN_BLOCKS];
	XLogRecPtr	lsn;			/* the WAL that must be flushed first */
	BlockNumber newest;			/* the block that has that LSN */
	double		started;
	int			device;
} Run;

/*
 * The answer of a SyncBatch's admit() that leaves the remaining files to core.
 */
#define ADMIT_NO_MORE (-1)

/* Files that core is about to sync one by one. */
typedef struct SyncBatch
{
	const FileTag *tags;
	int			count;
	int			depth;			/* the most fsyncs that admit() will allow */

	/* Set for each file that is synced.  Core syncs the others. */
	int64	   *usecs;

	/*
	 * How many fsyncs may be in flight now?  "waited" is the time spent
	 * waiting for one since the last call.  With none in flight it may sleep,
	 * and allows at least one or says ADMIT_NO_MORE.  It absorbs no sync
	 * requests.
	 */
	int			(*admit) (int in_flight, double waited);

	/* Called after each fsync that has succeeded. */
	void		(*synced) (const FileTag *tag, const char *path, uint64 usecs);
} SyncBatch;

typedef struct Engine
{
	const char *name;
	int			max_run;

	/*
	 * Prepare for so many writes in flight.  Returns NULL, or a sentence on
	 * why it cannot write here.  NULL if there is nothing to prepare.
	 */
	const char *(*open) (int depth);

	/*
	 * Write the run, or begin to.  True if it is done already.  NULL where
	 * the writer has core write each buffer instead.
	 */
	bool		(*start) (Run *run);

	/*
	 * Hand back any run that is done, or NULL if there is none yet and "wait"
	 * is false.  NULL in a synchronous engine.
	 */
	Run		   *(*finish) (bool wait);

	/*
	 * Return once the kernel is done with every run, and undo open().  It is
	 * called after an error too, perhaps twice, and must raise none.  NULL if
	 * open() and finish() are.
	 */
	void		(*close) (void);

	/*
	 * Sync any of the batch's files.  A failed fsync must be reported as core
	 * would, and never be left for core to repeat.  Returns NULL, or a
	 * sentence on why it has synced none.  NULL where core does them all.
	 */
	const char *(*sync) (const SyncBatch *batch);
} Engine;

extern const Engine single_engine;
extern const Engine vectored_engine;
extern const Engine libaio_engine;
extern const Engine cores_engine;

/*
 * Choose an engine to write with, and open it.  If the settings ask for one
 * that cannot work here, another is returned and *fallback says why; otherwise
 * *fallback is NULL.  The caller must close the engine, even after an error,
 * unless writer_begin() has taken it over.
 */
extern const Engine *engine_open(const Settings *chosen, const char **fallback);
extern void engine_close(const Engine *engine);

/* The engine whose sync() applies, or NULL to leave the fsyncs to core. */
extern const Engine *engine_for_syncs(const Settings *chosen);

/* Do writes go past the kernel's cache? */
extern bool engine_files_are_direct(void);

/* Why writes cannot be combined on this server, or NULL. */
extern const char *engine_combining_problem(void);

/*
 * Why writes cannot be asynchronous on this server, or NULL.  This looks only
 * at the version and at direct I/O, so opening the queue may still fail.
 */
extern const char *libaio_writing_problem(void);

/*
 * Write the run synchronously and file its sync request, or raise an error.
 * Always returns true, so that it can serve as an engine's start().
 */
extern bool write_run_now(Run *run);

#endif							/* BULK_IO_ENGINE_H */
