/*
 * pipeline.c
 *	  Collect, order, merge, pace, write and count: what every source shares.
 *
 * A source of writes, such as a checkpoint or a flush, calls pipeline_begin(),
 * then pipeline_plan() and pipeline_write() for each list of pages, and at
 * last pipeline_end().  Planning collects dirty buffers and has the elevator
 * order them.  Writing walks the list: it waits for the pacer, lets the writer
 * take as long a run as is allowed, and counts what was written.  The list
 * holds no pins, so the writer checks each entry again when its turn comes.
 *
 * With the disk to itself, a source's writeback is left to the writer, which
 * starts it in batches and never waits.  While the pacer is binding, each
 * run's is started here instead, so that the pacer knows what is in flight.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/worker.h"
#include "engine/segment.h"
#include "engine/writeback.h"
#include "server/counters.h"
#include "server/files.h"
#include "stats/activity.h"
#include "write/pipeline.h"
#include "write/slices.h"

int
pipeline_max_run(const Settings *chosen, const Rates *rates, int max_pins)
{
	int			limit = Min(chosen->combine_limit, max_pins);

	if (chosen->engine == ENGINE_SINGLE)
		return single_engine.max_run;
	return rates != NULL ? Min(limit, ceiling_max_run(rates)) : limit;
}

void
pipeline_begin(Pipeline *pipeline, WriterOptions options)
{
	WriteRecord *record = pipeline->record;
	const char *fallback;

	order_counter_init(&pipeline->order);
	options.engine = engine_open(&pipeline->settings, &fallback);
	options.queue_depth = pipeline->settings.queue_depth;
	options.latency = &pipeline->latency;
	pipeline->flush_after = options.flush_after;
	options.flush_after = &pipeline->writers_flush_after;

	/* The worker can afford an error: it exits, and is started again. */
	options.may_give_up = pipeline->may_give_up && !worker_is_me();

	strlcpy(record->engine, options.engine->name, sizeof(record->engine));
	record_fallback(record, fallback);
	record->sort_time = record->write_time = record->sleep_time = 0;

	pipeline->max_pins = options.max_pins;

	/* Until the writer has begun, nothing else would close the engine. */
	PG_TRY();
	{
		writer_begin(&options);
	}
	PG_CATCH();
	{
		engine_close(options.engine);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

int
pipeline_plan(Pipeline *pipeline, PoolScan *scan, BulkIOEntry *entries, int capacity)
{
	Settings   *chosen = &pipeline->settings;
	BulkIOOrderOptions options = {pipeline_max_run(chosen, &pipeline->pacer->rates, pipeline->max_pins), chosen->partitions};
	double		start = clock_ms();
	int			first = scan->next;
	int			count = scan_collect(scan, entries, capacity);

	while (!(pipeline->ahead_of_core ? slices_order : elevator_order) (chosen->elevator, entries, count, options))
	{
		record_fallback(pipeline->record, psprintf("Elevator \"%s\" failed.", chosen->elevator->name));
		chosen->elevator = DEFAULT_ELEVATOR;
		scan->next = first;
		count = scan_collect(scan, entries, capacity);
	}

	if (pipeline->breakdown != NULL)
		breakdown_plan(pipeline->breakdown, entries, count);
	pipeline->record->sort_time += clock_ms() - start;
	return count;
}

static void
start_writeback(Pacer *pacer, const BulkIOEntry *first, int blocks)
{
	Range		range = {segment_tag(locator_of(first), first->fork, first->block), (int) (first->block % RELSEG_SIZE), blocks};
	double		units = controller_units(1, blocks * BLCKSZ);
	instr_time	io_start = pgstat_prepare_io_time(track_io_timing);

	if (!pacer_start_writeback(pacer, &range))
		return;
	counters_add_writeback(io_start, blocks);
	pacer_track(pacer, &range, units);
}

/*
 * As writer_write(), within what the pacer allows, and telling it of the
 * write.
 */
static int
write_paced(Pipeline *pipeline, const BulkIOEntry *entries, int count)
{
	Pacer	   *pacer = pipeline->pacer;
	int			flush_after = pipeline->flush_after != NULL ? *pipeline->flush_after : 0;
	bool		direct = engine_files_are_direct();
	bool		tracked = pacer_is_binding(pacer) && (direct || (flush_after > 0 && enableFsync));
	int			limit = pipeline_max_run(&pipeline->settings, &pacer->rates, pipeline->max_pins);
	double		start = tracked ? clock_ms() : 0;
	int			written;

	if (tracked)
		limit = (int) Min(limit, pacer_max_units(pacer) * UNIT_BYTES / BLCKSZ);
	pipeline->writers_flush_after = tracked ? 0 : flush_after;

	written = writer_write(entries, Min(count, limit));
	if (written == 0)
		return 0;

	pacer_charge(pacer, written, 1);
	if (direct)
	{
		/* A synchronous write has been waited for already. */
		double		waited = tracked && !writer_is_busy() ? clock_ms() - start : 0;

		pacer_note_sent(pacer, controller_units(1, written * BLCKSZ), waited);
	}
	else if (tracked)
		start_writeback(pacer, entries, written);
	return written;
}

static void
count_write(Pipeline *pipeline, const BulkIOEntry *first, int blocks)
{
	if (MyBackendType == B_BACKEND && counters_role() == WRITES_FOR_ITSELF)
		activity_count_sessions_pages(blocks);
	order_counter_add(&pipeline->order, first, blocks);
	if (pipeline->breakdown != NULL)
		breakdown_add_write(pipeline->breakdown, first, blocks);
}

void
pipeline_write(Pipeline *pipeline, const BulkIOEntry *entries, int count)
{
	double		start = worker_clock_ms();
	double		slept = pacer_sleep_time(pipeline->pacer);

	for (const BulkIOEntry *next = entries; next < entries + count && writer_is_active();)
	{
		int			written;

		pacer_aim(pipeline->pacer, locator_of(next));
		pacer_wait(pipeline->pacer);
		if (pipeline->pacer->stopped)
			break;

		written = write_paced(pipeline, next, (int) (entries + count - next));
		for (int i = 0; i < written; i += BLOCKS_PER_CALL)
			count_write(pipeline, next + i, Min(written - i, BLOCKS_PER_CALL));
		next += Max(written, 1);
		pipeline->done += Max(written, 1);
	}

	writer_drain();
	pipeline->record->write_time += worker_clock_ms() - start - (pacer_sleep_time(pipeline->pacer) - slept);
}

static void
record_writes(const Pipeline *pipeline)
{
	WriteRecord *record = pipeline->record;

	record->counts = pipeline->order.counts;
	record->write_latency = histogram_summarize(&pipeline->latency);
	strlcpy(record->elevator, pipeline->settings.elevator->name, sizeof(record->elevator));
}

void
pipeline_record_unfinished(Pipeline *pipeline)
{
	WriteRecord *record = pipeline->record;

	record->sort_time = record->write_time = record->sleep_time = NOT_OBSERVED;
	if (pipeline->order.counts.buffers > 0)
		record_writes(pipeline);
	else
		record->engine[0] = '\0';
}

void
pipeline_end(Pipeline *pipeline)
{
	WriteRecord *record = pipeline->record;
	double		start = clock_ms();
	double		slept = pacer_sleep_time(pipeline->pacer);

	writer_drain();
	pipeline->has_given_up = !writer_is_active();
	writer_end();
	pacer_finish_all(pipeline->pacer);
	record->sleep_time = pacer_sleep_time(pipeline->pacer);
	record->write_time += clock_ms() - start - (record->sleep_time - slept);
	if (pipeline->has_given_up && pipeline->order.counts.buffers == 0)
		record->engine[0] = '\0';
	else
		record_writes(pipeline);
}
