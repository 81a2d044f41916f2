/*
 * core_log.c
 *	  Learning of an unpatched server's checkpoints from its log lines.
 *
 * emit_log_hook is the only hook that runs in a stock checkpointer.  The first
 * line has the checkpoint's flags, as words that are never translated.  At the
 * last, CheckpointStats has core's exact figures.  Both need log_checkpoints,
 * so nothing but the statistics may depend on them.
 */
#include "postgres.h"

#include "checkpoint/core_log.h"
#include "checkpoint/ledger.h"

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
	ledger_note_start(&start);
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
	ledger_note_completion(&outcome);
}

static void
on_log(ErrorData *line)
{
	if (next_hook != NULL)
		next_hook(line);

	if (AmCheckpointerProcess() && line->elevel == ERROR)
		ledger_note_failure();
	if (line->elevel != LOG || (IsUnderPostmaster && !AmCheckpointerProcess()))
		return;

	if (begins(line, "checkpoint starting:") || begins(line, "restartpoint starting:"))
		note_start(line->message);
	else if (begins(line, "checkpoint complete:") || begins(line, "restartpoint complete:"))
		note_completion(begins(line, "restartpoint"));
}

void
core_log_install_hook(void)
{
	next_hook = emit_log_hook;
	emit_log_hook = on_log;
}
