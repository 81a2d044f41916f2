/*
 * settings.h
 *	  The bulk_io.* settings: their checks, and whose values count where.
 */
#ifndef BULK_IO_SETTINGS_H
#define BULK_IO_SETTINGS_H

#include "datatype/timestamp.h"
#include "elevator/registry.h"
#include "utils/guc.h"

/* The most that PostgreSQL 18 writes with one call. */
#define MAX_RUN_BLOCKS 128
#define MAX_QUEUE_DEPTH 256

/* A rate that a session has not chosen for itself. */
#define RATE_INHERITED (-1)

typedef enum EngineChoice
{
	ENGINE_AUTO,
	ENGINE_SINGLE,
	ENGINE_VECTORED,
	ENGINE_LIBAIO,
} EngineChoice;

typedef enum ReadaheadPolicy
{
	READAHEAD_OS,
	READAHEAD_ADAPTIVE,
	READAHEAD_RANDOM,
	READAHEAD_SEQUENTIAL,
} ReadaheadPolicy;

typedef enum CleanerMode
{
	CLEANER_AUTO,
	CLEANER_ON,
	CLEANER_OFF,
} CleanerMode;

typedef enum Priority
{
	PRIORITY_AUTO,
	PRIORITY_BULK,
	PRIORITY_CLIENT,
} Priority;

/* Per second; 0 is no limit. */
typedef struct Rates
{
	int			min_kb;
	int			max_kb;
	int			max_iops;
} Rates;

/* What governs one checkpoint or flush.  Safe to copy between processes. */
typedef struct Settings
{
	const BulkIOElevator *elevator; /* NULL is "off" */
	int			engine;			/* an EngineChoice */
	int			combine_limit;	/* in blocks */
	int			queue_depth;
	int			partitions;
	bool		yield;
	Rates		rates;
} Settings;

/*
 * What a session asks of its CHECKPOINT.  Equal options have equal bytes, if
 * copied with memcpy().
 */
typedef struct CheckpointOptions
{
	Settings	settings;
	Rates		own;			/* as settings_session_rates() */
	bool		has_own_elevator;
	bool		has_own_yield;
	bool		has_own;		/* of any kind */
} CheckpointOptions;

/* This process's values. */
extern Settings settings;
extern int	readahead_policy;	/* a ReadaheadPolicy */
extern int	session_priority;	/* a Priority */
extern bool write_behind;
extern int	cleaner_mode;		/* a CleanerMode */
extern bool writeback_enabled;
extern bool preallocate_wal;
extern bool stagger_fpw;
extern int	history_size;
extern int	max_shutdown_time;	/* 0 is no limit */
extern int	max_recovery_time;

/* Called whenever either of those two has been assigned. */
extern void (*limit_assign_hook) (void);

/* Call after core_connect(), and with limit_assign_hook set. */
extern void settings_define(void);

extern void settings_reserve(void);

/*
 * bulk_io.enabled.  A reload shows here at once, in the middle of a statement
 * too, and before the server's processes are signalled.
 */
extern bool extension_is_enabled(void);

/* Is all that this session does bulk work, by bulk_io.priority or by its program? */
extern bool session_is_bulk(void);

/* Call after registry_init(): the configured elevator may be a plug-in. */
extern void settings_check_elevator(void);

/* The check hook that refuses a limit which would round to 0. */
extern bool settings_check_rounding(int *value, void **extra, GucSource source);

/*
 * Warn of each line of the configuration files that was meant for us, and sets
 * nothing or no limit.  Allocates in the current memory context.
 */
extern void stray_settings_report(void);

/* This session's rates, with RATE_INHERITED for the server-wide ones. */
extern Rates settings_session_rates(void);

/*
 * Publish this process's settings as the server's, unless a process with a
 * later reload has done so.  Not for a session, whose values may be its own.
 */
extern void options_publish_servers(void);

/* Has a reload after this time left the server's elevator off? */
extern bool options_elevator_went_off(TimestampTz since);

/*
 * Work out what this session asks of its checkpoint.  The caller must be in a
 * transaction.  Warns of each of the database's settings that is not followed.
 */
extern void options_of_session(CheckpointOptions *options);

#endif							/* BULK_IO_SETTINGS_H */
