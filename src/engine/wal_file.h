/*
 * wal_file.h
 *	  Making a WAL file in pieces, and giving it a name ahead of the insert position.
 *
 * For one process, on a primary.  No function raises an error.  After a
 * failure the file is gone, and core makes its own as it always does.
 */
#ifndef BULK_IO_WAL_FILE_H
#define BULK_IO_WAL_FILE_H

#include "access/xlogdefs.h"

/* The largest piece. */
#define WAL_PIECE_BYTES (1024 * 1024)

/* All zeroes is none. */
typedef struct WalFailure
{
	const char *action;			/* static, as in "Could not ..." */
	int			error;			/* an errno */
} WalFailure;

/* Call from _PG_init(). */
extern void wal_file_init(void);

/* Why this host allows no such files, as a sentence; or NULL. */
extern const char *wal_file_problem(void);

/*
 * The first segment after the one being inserted into that has no file, or 0
 * if all up to "last" have one.
 */
extern XLogSegNo wal_file_first_missing(XLogSegNo last);

/* The last segment that max_wal_size allows.  Takes ControlFileLock. */
extern XLogSegNo wal_file_last_allowed(void);

/* Is the disk far from full? */
extern bool wal_file_has_room(void);

/* Begin a file.  The process ignores SIGIO from then on. */
extern WalFailure wal_file_begin(void);

/* The bytes that the file still lacks; -1 if none has been begun. */
extern int	wal_file_bytes_left(void);

/* Add so many zeroes, and wait until the device has them. */
extern WalFailure wal_file_fill(int bytes);

/*
 * Make the whole file wal_file_first_missing(last), or remove it if there is no
 * such segment.  *is_installed says which, also after a failure.
 */
extern WalFailure wal_file_install(XLogSegNo last, bool *is_installed);

/* Remove the file, if one has been begun. */
extern void wal_file_abandon(void);

#endif							/* BULK_IO_WAL_FILE_H */
