/*
 * cost.c
 *	  Estimates of how long writing will take, from how long it took.
 *
 * The cost of a buffer is a ratio of sums over past checkpoints.  The sums
 * decay with each new measurement, so recent and large checkpoints weigh most.
 * Those that slept for a schedule or a ceiling are summed apart: the disk
 * works during the sleeps, so they look too cheap, and are used only until one
 * has run at full speed.
 */
#include "postgres.h"

#include "stats/cost.h"

/* Below this, fixed overheads swamp the cost per buffer. */
#define MIN_MEASURED_BUFFERS 128

/* How much of the past survives each new measurement. */
#define DECAY 0.5

/*
 * Time spent yielding counts as work: most of it is spent waiting for the
 * disk, and the next checkpoint will yield too.
 */
void
cost_learn(Summary *summary, const WriteRecord *record, double yielded, double yielded_in_writing)
{
	double		idle = record->sleep_time - yielded;
	WriteCost  *cost = idle > 0 ? &summary->paced_cost : &summary->full_speed_cost;
	double		working = record->sort_time + record->write_time + yielded_in_writing;
	double		total = (double) (record->finished_at - record->started_at) / 1000;

	if (record->counts.buffers < MIN_MEASURED_BUFFERS)
		return;

	cost->buffers = cost->buffers * DECAY + (double) record->counts.buffers;
	cost->writes = cost->writes * DECAY + (double) record->counts.writes;
	cost->write_time = cost->write_time * DECAY + working;
	cost->sync_time = cost->sync_time * DECAY + Max(total - working - idle, 0);
}

WriteCost
cost_best(const Summary *summary)
{
	return summary->full_speed_cost.buffers > 0 ? summary->full_speed_cost : summary->paced_cost;
}

double
cost_of_writing(const WriteCost *cost, const Rates *rates, double buffers)
{
	double		scale = cost->buffers > 0 ? buffers / cost->buffers : 0;
	double		ms = cost->write_time * scale;

	if (rates->max_kb > 0)
		ms = Max(ms, buffers * BLCKSZ / 1024 / rates->max_kb * 1000);
	if (rates->max_iops > 0)
		ms = Max(ms, cost->writes * scale / rates->max_iops * 1000);
	return ms;
}

double
cost_of_syncing(const WriteCost *cost, double buffers)
{
	return cost->buffers > 0 ? cost->sync_time * buffers / cost->buffers : 0;
}
