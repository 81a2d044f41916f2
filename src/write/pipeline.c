/*
 * pipeline.c
 *	  Collect, order, merge, pace, write and count: what every source shares.
 */
#include "postgres.h"

#include "base/clock.h"
#include "write/pipeline.h"

/* The longest sleep, and the longest stretch without a pause. */
#define PAUSE_INTERVAL_MS 100

int
pipeline_max_run(const Settings *chosen, int max_pins)
{
	if (chosen->engine == ENGINE_SINGLE)
		return single_engine.max_run;
	return Min(Min(chosen->combine_limit, max_pins), ceiling_max_run(&chosen->rates));
}

void
pipeline_begin(Pipeline *pipeline, WriterOptions options)
{
	WriteRecord *record = pipeline->record;
	const char *fallback;

	options.engine = engine_choose(&pipeline->settings, &fallback);
	options.queue_depth = pipeline->settings.queue_depth;
	options.latency = &pipeline->latency;

	strlcpy(record->engine, options.engine->name, sizeof(record->engine));
	record_fallback(record, fallback);
	record->sort_time = record->write_time = record->sleep_time = 0;

	pipeline->max_pins = options.max_pins;
	pipeline->paused_at = clock_ms();
	order_counter_init(&pipeline->order);
	writer_begin(&options);
}

int
pipeline_plan(Pipeline *pipeline, PoolScan *scan, BulkIOEntry *entries, int capacity)
{
	Settings   *chosen = &pipeline->settings;
	BulkIOOrderOptions options = {pipeline_max_run(chosen, pipeline->max_pins), chosen->partitions};
	double		start = clock_ms();
	int			first = scan->next;
	int			count = scan_collect(scan, entries, capacity);

	while (!elevator_order(chosen->elevator, entries, count, options))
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

void
pipeline_pace(Pipeline *pipeline)
{
	while (!pipeline->stopped)
	{
		double		now = clock_ms();
		double		delay = ceiling_delay(&pipeline->ceiling, &pipeline->settings.rates, now);

		if (pipeline->pacer->delay != NULL)
			delay = pipeline->pacer->delay(pipeline, delay);
		if (delay <= 0 && now - pipeline->paused_at < PAUSE_INTERVAL_MS)
			return;

		/* The wait for writes in flight counts towards the delay. */
		writer_drain();
		pipeline->paused_at = clock_ms();
		delay = Min(delay - (pipeline->paused_at - now), PAUSE_INTERVAL_MS);
		pipeline->pacer->pause(pipeline, delay >= 1 ? delay : 0);
		if (delay >= 1)
			pipeline->record->sleep_time += clock_ms() - pipeline->paused_at;
		pipeline->paused_at = clock_ms();
	}
}

void
pipeline_write(Pipeline *pipeline, const BulkIOEntry *entries, int count)
{
	WriteRecord *record = pipeline->record;
	double		start = clock_ms();
	double		slept = record->sleep_time;

	for (const BulkIOEntry *next = entries; next < entries + count;)
	{
		int			limit;
		int			written;

		pipeline_pace(pipeline);
		if (pipeline->stopped)
			break;

		limit = pipeline_max_run(&pipeline->settings, pipeline->max_pins);
		written = writer_write(next, (int) Min(entries + count - next, limit));
		if (written > 0)
		{
			ceiling_charge(&pipeline->ceiling, &pipeline->settings.rates, clock_ms(), written);
			order_counter_add(&pipeline->order, next, written);
			if (pipeline->breakdown != NULL)
				breakdown_add_write(pipeline->breakdown, next, written);
		}
		next += Max(written, 1);
		pipeline->done += Max(written, 1);
	}

	writer_drain();
	record->write_time += clock_ms() - start - (record->sleep_time - slept);
}

void
pipeline_end(Pipeline *pipeline)
{
	WriteRecord *record = pipeline->record;
	double		start = clock_ms();

	writer_end();
	record->write_time += clock_ms() - start;
	record->counts = pipeline->order.counts;
	record->write_latency = histogram_summarize(&pipeline->latency);
	strlcpy(record->elevator, pipeline->settings.elevator->name, sizeof(record->elevator));
}
