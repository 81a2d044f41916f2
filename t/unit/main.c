/*
 * main.c
 *	  Usage: properties NAME SEED CASES
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "property.h"

static const struct
{
	const char *name;
	void		(*check) (void);
}			properties[] = {
	{"elevators", check_elevators},
	{"slices", check_slices},
	{"ceiling", check_ceiling},
	{"histogram", check_histogram},
	{"wait_summary", check_wait_summary},
	{"allowance", check_allowance},
	{"causes", check_causes},
	{"readahead", check_readahead},
	{"cleaner_lead", check_cleaner_lead},
	{"flusher", check_flusher},
	{"average", check_average},
	{"early_writeback", check_early_writeback},
	{"shared_ceiling", check_shared_ceiling},
	{"model", check_model},
	{"wal_counts", check_wal_counts},
	{"cadence", check_cadence},
	{"risk", check_risk},
	{"short_limit", check_short_limit},
	{"lsn_totals", check_lsn_totals},
	{"controller_hurried", check_controller_hurried},
	{"controller_large_folios", check_controller_large_folios},
	{"controller_pressure", check_controller_pressure},
	{"controller_capacity_steps", check_controller_capacity_steps},
	{"controller_burst_credits", check_controller_burst_credits},
	{"controller_noise", check_controller_noise},
	{"controller_idle", check_controller_idle},
	{"controller_not_our_doing", check_controller_not_our_doing},
	{"controller_touchy_clients", check_controller_touchy_clients},
	{"controller_one_budget", check_controller_one_budget},
	{"controller_weights", check_controller_weights},
	{"controller_slow_volume", check_controller_slow_volume},
	{"controller_long_waits", check_controller_long_waits},
	{"controller_short_bursts", check_controller_short_bursts},
	{"controller_steady_after_bursts", check_controller_steady_after_bursts},
	{"controller_stall", check_controller_stall},
	{"controller_two_devices", check_controller_two_devices},
	{"controller_bulk_work", check_controller_bulk_work},
	{"controller_watch", check_controller_watch},
	{"controller_sampled_reads", check_controller_sampled_reads},
};

static pg_prng_state generator;
static uint64 seed;

void
ExceptionalCondition(const char *conditionName, const char *fileName, int lineNumber)
{
	fprintf(stderr, "%s:%d: not true with seed " UINT64_FORMAT ": %s\n",
			fileName, lineNumber, seed, conditionName);
	_Exit(1);
}

int
random_between(int low, int high)
{
	return (int) pg_prng_int64_range(&generator, low, high);
}

int
compare_times(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

int
main(int argc, char **argv)
{
	for (size_t i = 0; argc == 4 && i < lengthof(properties); i++)
	{
		if (strcmp(argv[1], properties[i].name) != 0)
			continue;

		seed = strtoull(argv[2], NULL, 10);
		for (long left = strtol(argv[3], NULL, 10); left > 0; left--, seed++)
		{
			pg_prng_seed(&generator, seed);
			properties[i].check();
		}
		return 0;
	}
	return 2;
}
