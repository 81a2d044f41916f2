/*
 * property.h
 *	  Seeded property tests of the pure code, run without a server.
 */
#ifndef BULK_IO_PROPERTY_H
#define BULK_IO_PROPERTY_H

#define REQUIRE(condition) \
	((condition) ? (void) 0 : ExceptionalCondition(#condition, __FILE__, __LINE__))

extern int	random_between(int low, int high);

/* For qsort() of doubles. */
extern int	compare_times(const void *a, const void *b);

/* Each checks one random case. */
extern void check_elevators(void);
extern void check_slices(void);
extern void check_ceiling(void);
extern void check_histogram(void);
extern void check_wait_summary(void);
extern void check_allowance(void);
extern void check_causes(void);
extern void check_readahead(void);
extern void check_cleaner_lead(void);
extern void check_flusher(void);
extern void check_average(void);
extern void check_early_writeback(void);
extern void check_shared_ceiling(void);
extern void check_model(void);
extern void check_wal_counts(void);
extern void check_cadence(void);
extern void check_risk(void);
extern void check_short_limit(void);
extern void check_lsn_totals(void);
extern void check_controller_hurried(void);
extern void check_controller_large_folios(void);
extern void check_controller_pressure(void);
extern void check_controller_capacity_steps(void);
extern void check_controller_burst_credits(void);
extern void check_controller_noise(void);
extern void check_controller_idle(void);
extern void check_controller_not_our_doing(void);
extern void check_controller_touchy_clients(void);
extern void check_controller_one_budget(void);
extern void check_controller_weights(void);
extern void check_controller_slow_volume(void);
extern void check_controller_long_waits(void);
extern void check_controller_short_bursts(void);
extern void check_controller_steady_after_bursts(void);
extern void check_controller_stall(void);
extern void check_controller_two_devices(void);
extern void check_controller_bulk_work(void);
extern void check_controller_watch(void);
extern void check_controller_sampled_reads(void);

#endif							/* BULK_IO_PROPERTY_H */
