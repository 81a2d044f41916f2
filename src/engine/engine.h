/*
 * engine.h
 *	  How a run of adjacent pages gets into its file.
 *
 * An engine sees private copies of the pages, and never the buffers.  It hands
 * a run back only once all of it is written and the sync request is filed;
 * otherwise it raises an error.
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
} Run;

typedef struct Engine
{
	const char *name;
	int			max_run;

	/*
	 * Write the run, or begin to.  True if it is done already.  NULL where
	 * the writer has core write each buffer instead.
	 */
	bool		(*start) (Run *run);

	/*
	 * The rest is NULL in a synchronous engine.  finish() hands back any run
	 * that is done, or NULL if there is none yet and "wait" is false.
	 */
	Run		   *(*finish) (bool wait);

	/*
	 * At the end, also after an error: return once the kernel is done with
	 * every run.
	 */
	void		(*abandon) (void);
} Engine;

extern const Engine single_engine;
extern const Engine vectored_engine;
extern const Engine libaio_engine;
extern const Engine cores_engine;

/* Sets *fallback to a sentence if the engine is not the one that was due. */
extern const Engine *engine_choose(const Settings *chosen, const char **fallback);

/* Do writes go past the kernel's cache? */
extern bool engine_files_are_direct(void);

/* Why writes cannot be combined on this server, or asynchronous; or NULL. */
extern const char *engine_combining_problem(void);
extern const char *engine_libaio_problem(void);

/* The plain write that every engine does, or falls back on. */
extern bool write_run_now(Run *run);

#endif							/* BULK_IO_ENGINE_H */
