/*
 * reserve.c
 *	  Reserving shared memory and locks at start-up.
 *
 * On Linux only the postmaster makes these calls, and its children inherit the
 * pointers.  So no area is ever found to exist already.
 */
#include "postgres.h"

#include "base/reserve.h"
#include "miscadmin.h"
#include "storage/shmem.h"

void *
reserve_untouched(const char *name, Size size)
{
	bool		found;
	void	   *memory;

	if (process_shmem_requests_in_progress)
	{
		RequestAddinShmemSpace(size);
		return NULL;
	}

	memory = ShmemInitStruct(name, size, &found);
	if (found)
		elog(ERROR, "shared memory \"%s\" exists already", name);
	return memory;
}

void *
reserve_memory(const char *name, Size size)
{
	void	   *memory = reserve_untouched(name, size);

	return memory != NULL ? memset(memory, 0, size) : NULL;
}

HTAB *
reserve_table(const char *name, int entries, Size key_size, Size entry_size)
{
	HASHCTL		options = {.keysize = key_size,.entrysize = entry_size};

	if (!process_shmem_requests_in_progress)
		return ShmemInitHash(name, entries, entries, &options, HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);

	RequestAddinShmemSpace(hash_estimate_size(entries, entry_size));
	return NULL;
}

LWLock *
reserve_lock(const char *name)
{
	if (!process_shmem_requests_in_progress)
		return &GetNamedLWLockTranche(name)->lock;

	RequestNamedLWLockTranche(name, 1);
	return NULL;
}
