/*
 * prefetch.c
 *	  Sparing a standby's disk the prefetches that replay has no use for.
 *
 * Core prefetches a page that a coming record will change, even when an earlier
 * record that it has yet to replay has the page's image.  Every update that
 * locks its row first is like that.  Such reads are wasted, and while they wait
 * for the disk, Linux throttles writeback to a request or two (blk-wbt).  The
 * keeper then falls behind, however little it yields.
 *
 * So while the limit on shutdown is near and replay reads next to nothing, the
 * startup process does without recovery_prefetch.  It has the configured value
 * again as soon as either ceases to be true.
 */
#include "postgres.h"

#include "access/xlogprefetcher.h"
#include "base/clock.h"
#include "base/settings.h"
#include "deadline/state.h"
#include "deadline/prefetch.h"
#include "executor/instrument.h"
#include "server/compat.h"

#define RECORDS_PER_LOOK 64

/* So few reads, each waited for, do not hold replay back. */
#define WINDOW_MS 500
#define READS_PER_WINDOW 10

/* Of the limit. */
#define NEAR_LIMIT 0.5

/* As a reload does it.  The reset value is the configured one, and stays so. */
static void
suspend(bool is_suspended)
{
	const struct config_enum *setting = (const struct config_enum *) get_config_handle("recovery_prefetch");
	int			value = is_suspended ? RECOVERY_PREFETCH_OFF : setting->reset_val;

	if (recovery_prefetch == value)
		return;
	recovery_prefetch = value;
	XLogPrefetchReconfigure();
}

static bool
limit_is_near(void)
{
	return max_shutdown_time > 0 && extension_is_enabled() &&
		deadline_state(DEADLINE_SHUTDOWN).estimate > NEAR_LIMIT * max_shutdown_time;
}

void
prefetch_note_record(void)
{
	static uint32 records;
	static int64 reads_before;
	static double window_began;
	static bool is_suspended;
	bool		was_suspended = is_suspended;
	bool		is_reading;

	if (++records % RECORDS_PER_LOOK != 0)
		return;
	is_reading = pgBufferUsage.shared_blks_read - reads_before > READS_PER_WINDOW;
	if (!is_reading && clock_ms() - window_began < WINDOW_MS)
		return;

	reads_before = pgBufferUsage.shared_blks_read;
	window_began = clock_ms();
	is_suspended = !is_reading && limit_is_near();
	if (is_suspended || was_suspended)
		suspend(is_suspended);
}
