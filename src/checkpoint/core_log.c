/*
 * core_log.c
 *	  Learning from core's log lines: the extension's one log hook.
 *
 * emit_log_hook is the only hook that runs in the startup process, whose lines
 * mark the parts of a recovery for deadline/replay.c.
 *
 * It is also the only one in an unpatched checkpointer.  There the first
 * line has the checkpoint's flags, as words that are never translated.  At the
 * last, CheckpointStats has core's exact figures.  Both need log_checkpoints,
 * so nothing but the statistics may depend on them.
 *
 * The last line also gets what was written ahead of the checkpointer.  Core has
 * formatted it by then, perhaps in another language, so we replace numbers in
 * the text.  Every destination of the log takes the line from there.
 */
#include "postgres.h"

#include "base/core.h"
#include "checkpoint/core_log.h"
#include "checkpoint/tracker.h"
#include "deadline/replay.h"
#include "server/safe_point.h"
#include "stats/activity.h"
#include "utils/timestamp.h"

#define DIGITS "0123456789"

/* More than the new numbers can add to a line. */
#define GROWTH 64

/* The numbers that have a fraction, in the order of the line. */
enum
{
	FIGURE_PERCENTAGE,
	FIGURE_WRITE,
	FIGURE_SYNC,
	FIGURE_TOTAL,
	FIGURES
};

typedef struct Number
{
	const char *start;
	const char *point;			/* a comma in some languages; or NULL */
	const char *end;
} Number;

static const struct
{
	const char *word;
	int			flag;
}			flag_words[] =

{
	{" shutdown", CHECKPOINT_IS_SHUTDOWN},
	{" end-of-recovery", CHECKPOINT_END_OF_RECOVERY},
	{" immediate", CHECKPOINT_IMMEDIATE},
	{" force", CHECKPOINT_FORCE},
	{" wait", CHECKPOINT_WAIT},
	{" wal", CHECKPOINT_CAUSE_XLOG},
	{" time", CHECKPOINT_CAUSE_TIME},
};

static emit_log_hook_type next_hook;
static Start last_start;

static bool
begins(const ErrorData *line, const char *words)
{
	return line->message_id != NULL && strncmp(line->message_id, words, strlen(words)) == 0;
}

/*
 * Recover the checkpoint's flags from the words of its first log line.  This
 * can run in a critical section, so it must not allocate.
 */
static void
note_start(const char *message)
{
	const char *words = strrchr(message, ':');
	Start		start = {GetRedoRecPtr(), CHECKPOINT_REQUESTED, CheckpointStats.ckpt_start_t};

	for (size_t i = 0; i < lengthof(flag_words); i++)
	{
		if (strstr(words != NULL ? words : message, flag_words[i].word) != NULL)
			start.flags |= flag_words[i].flag;
	}
	last_start = start;
	tracker_note_start(&start);
}

static void
note_completion(bool restartpoint)
{
	const CheckpointStatsData *stats = &CheckpointStats;
	Outcome		outcome = {
		.start = {GetRedoRecPtr(), 0, stats->ckpt_start_t},
		.restartpoint = restartpoint,
		.finished_at = stats->ckpt_end_t,
		.buffers = stats->ckpt_bufs_written,
		.files_synced = stats->ckpt_sync_rels,
		.sync_time = (double) (stats->ckpt_sync_end_t - stats->ckpt_sync_t) / 1000,
	};

	/* log_checkpoints may have come on since it started. */
	if (last_start.at == stats->ckpt_start_t)
		outcome.start = last_start;
	tracker_note_completion(&outcome);
}

/* Find the next number in a line.  Returns false if there is none. */
static bool
find_number(const char *from, Number *number)
{
	const char *end;

	number->start = from + strcspn(from, DIGITS);
	end = number->start + strspn(number->start, DIGITS);
	number->point = (*end == '.' || *end == ',') && strspn(end + 1, DIGITS) > 0 ? end : NULL;
	number->end = number->point != NULL ? end + 1 + strspn(end + 1, DIGITS) : end;
	return number->end > number->start;
}

/*
 * Add the work to the line's buffers, percentage, write time and total time.
 * The line stays as it is if it has another shape, or if there is no memory.
 */
static void
add_to_line(ErrorData *line, Ahead ahead)
{
	const CheckpointStatsData *stats = &CheckpointStats;
	int64		buffers = stats->ckpt_bufs_written + ahead.buffers;
	int64		write = TimestampDifferenceMilliseconds(stats->ckpt_write_t, stats->ckpt_sync_t) + ahead.ms;
	int64		total = TimestampDifferenceMilliseconds(stats->ckpt_start_t, stats->ckpt_end_t) + ahead.ms;
	size_t		size = strlen(line->message) + GROWTH;
	Number		count;
	Number		figures[FIGURES];
	Number		number;
	char	   *completed;

	if (!find_number(line->message, &count) || strtol(count.start, NULL, 10) != stats->ckpt_bufs_written)
		return;
	number = count;
	for (int found = 0; found < FIGURES;)
	{
		if (!find_number(number.end, &number))
			return;
		if (number.point != NULL)
			figures[found++] = number;
	}

	completed = palloc_extended(size, MCXT_ALLOC_NO_OOM);
	if (completed == NULL)
		return;
	snprintf(completed, size, "%.*s%" PRId64 "%.*s%.1f%.*s%" PRId64 "%c%03d%.*s%" PRId64 "%c%03d%s",
			 (int) (count.start - line->message), line->message,
			 buffers,
			 (int) (figures[FIGURE_PERCENTAGE].start - count.end), count.end,
			 (double) buffers * 100 / NBuffers,
			 (int) (figures[FIGURE_WRITE].start - figures[FIGURE_PERCENTAGE].end), figures[FIGURE_PERCENTAGE].end,
			 write / 1000, *figures[FIGURE_WRITE].point, (int) (write % 1000),
			 (int) (figures[FIGURE_TOTAL].start - figures[FIGURE_WRITE].end), figures[FIGURE_WRITE].end,
			 total / 1000, *figures[FIGURE_TOTAL].point, (int) (total % 1000),
			 figures[FIGURE_TOTAL].end);
	pfree(line->message);
	line->message = completed;
}

static void
read_checkpoint_line(ErrorData *line)
{
	if (AmCheckpointerProcess() && line->elevel == ERROR)
		tracker_note_failure();
	if (line->elevel != LOG || (IsUnderPostmaster && !AmCheckpointerProcess()))
		return;

	if (begins(line, "checkpoint starting:") || begins(line, "restartpoint starting:"))
		note_start(line->message);
	else if (begins(line, "checkpoint complete:") || begins(line, "restartpoint complete:"))
	{
		add_to_line(line, activity_take_ahead());
		note_completion(begins(line, "restartpoint"));
	}
}

static void
on_log(ErrorData *line)
{
	safe_point_note_message();
	if (AmStartupProcess() && line->elevel == LOG && line->message_id != NULL)
		replay_note_log_line(line->message_id);
	else if (core_problem() != NULL)
		read_checkpoint_line(line);
	if (next_hook != NULL)
		next_hook(line);
}

void
core_log_install_hook(void)
{
	next_hook = emit_log_hook;
	emit_log_hook = on_log;
}
