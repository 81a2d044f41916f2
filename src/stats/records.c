/*
 * records.c
 *	  What is remembered of checkpoints and flushes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "elevator/registry.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "replication/walsender.h"
#include "stats/histogram.h"
#include "stats/records.h"
#include "tcop/pquery.h"
#include "utils/backend_status.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

const WaitTimes unobserved_waits = {NOT_OBSERVED, NOT_OBSERVED};
const PaceRecord unobserved_pace = {{NOT_OBSERVED, NOT_OBSERVED}, NOT_OBSERVED, NOT_OBSERVED, NOT_OBSERVED, NOT_OBSERVED};

void
record_start(WriteRecord *record, const char *kind, const char *cause)
{
	const Histogram empty = {0};

	memset(record, 0, sizeof(*record));
	strlcpy(record->kind, kind, sizeof(record->kind));
	strlcpy(record->cause, cause, sizeof(record->cause));
	strlcpy(record->elevator, ELEVATOR_OFF, sizeof(record->elevator));
	record->requested_by = NOT_OBSERVED;
	record->started_at = GetCurrentTimestamp();
	record->counts.tablespace_switches = record->counts.sequential_writes = NOT_OBSERVED;
	record->counts.backward_seeks = record->counts.file_switches = NOT_OBSERVED;
	record->sort_time = record->write_time = record->sleep_time = NOT_OBSERVED;
	record->write_latency = histogram_summarize(&empty);
}

/*
 * Copy as much of the text as fits and is valid in the database's encoding.
 * That leaves out a last character that was cut, here or already in the
 * source.  "to" must be zeroed, as no terminator is written.
 */
static void
copy_text(char *to, size_t size, const char *text)
{
	int			length = (int) strnlen(text, size - 1);

	memcpy(to, text, pg_encoding_verifymbstr(GetDatabaseEncoding(), text, length));
}

/*
 * The tag of the command that the client is running, or "".  Its text must not
 * be kept: that can hold a password, even in a neighbouring statement.
 */
static const char *
running_command(void)
{
	if (ActivePortal != NULL)
		return GetCommandTagName(ActivePortal->commandTag);
	if (MyBEEntry->st_state == STATE_FASTPATH)
		return "";

	/* Nothing else that runs outside a portal checkpoints or flushes. */
	return am_walsender && !IsTransactionState() ? "BASE_BACKUP" : "COMMIT";
}

Requester
requester_self(void)
{
	Requester	self = {0};

	if (MyBEEntry == NULL || MyProcPort == NULL)
		return self;

	self.role = MyBEEntry->st_userid;
	self.encoding = GetDatabaseEncoding();
	/* The login name.  Port has it too, but its header needs Kerberos's. */
	copy_text(self.user, sizeof(self.user), GetConfigOptionResetString("session_authorization"));
	copy_text(self.application, sizeof(self.application), MyBEEntry->st_appname);
	strlcpy(self.command, running_command(), sizeof(self.command));
	return self;
}

void
record_fallback(WriteRecord *record, const char *sentence)
{
	if (sentence == NULL || strstr(record->fallback, sentence) != NULL)
		return;
	if (record->fallback[0] != '\0')
		strlcat(record->fallback, " ", sizeof(record->fallback));
	strlcat(record->fallback, sentence, sizeof(record->fallback));
}
