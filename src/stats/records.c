/*
 * records.c
 *	  What is remembered of checkpoints and flushes.
 */
#include "postgres.h"

#include "elevator/registry.h"
#include "stats/histogram.h"
#include "stats/records.h"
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

void
record_fallback(WriteRecord *record, const char *sentence)
{
	if (sentence == NULL || strstr(record->fallback, sentence) != NULL)
		return;
	if (record->fallback[0] != '\0')
		strlcat(record->fallback, " ", sizeof(record->fallback));
	strlcat(record->fallback, sentence, sizeof(record->fallback));
}
