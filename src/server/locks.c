/*
 * locks.c
 *	  Whom this process holds up.
 *
 * LockHasWaiters() would have to be asked about each of our locks, and pg_dump
 * can hold a hundred thousand.  So we go through the waiting processes instead,
 * without a lock.  A LOCK never leaves shared memory, so at worst we read the
 * tag of one that has just been reused, and are wrong until the next call.
 */
#include "postgres.h"

#include "server/compat.h"
#include "server/locks.h"
#include "storage/lock.h"
#include "utils/wait_event.h"

#if PG_MAJORVERSION_NUM < 17
#define LockHeldByMe(tag, mode, or_stronger) LockHeldByMe(tag, mode)
#define WAIT_EVENT_BUFFER_PIN PG_WAIT_BUFFER_PIN
#endif

#define EXCLUSIVE_MODES (LOCKBIT_ON(ExclusiveLock) | LOCKBIT_ON(AccessExclusiveLock))

/* The lock on a virtual transaction is not in the local table. */
static bool
is_our_virtual_transaction(const LOCKTAG *tag)
{
	VirtualTransactionId own;
	LOCKTAG		own_tag;

	GET_VXID_FROM_PGPROC(own, *MyProc);
	SET_LOCKTAG_VIRTUALTRANSACTION(own_tag, own);
	return memcmp(tag, &own_tag, sizeof(LOCKTAG)) == 0;
}

static bool
waits_for_us(const volatile PGPROC *process)
{
	const LOCK *lock = process->waitLock;
	LOCKMODE	wanted = process->waitLockMode;
	LOCKTAG		tag;

	if (lock == NULL || process == MyProc || wanted <= NoLock || wanted > MaxLockMode)
		return false;
	tag = lock->tag;
	for (LOCKMODE mode = AccessShareLock; mode <= MaxLockMode; mode++)
	{
		if (DoLockModesConflict(mode, wanted) && LockHeldByMe(&tag, mode, false))
			return true;
	}
	return is_our_virtual_transaction(&tag);
}

bool
locks_have_waiter(void)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		if (waits_for_us(&ProcGlobal->allProcs[i]))
			return true;
	}
	return false;
}

bool
locks_may_have_waiter(void)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		uint32		event = process_pid(process) != 0 ? process->wait_event_info : 0;

		if (event == WAIT_EVENT_BUFFER_PIN || event == WAIT_EVENT_SAFE_SNAPSHOT ||
			event == WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT || event == WAIT_EVENT_RECOVERY_CONFLICT_TABLESPACE)
			return true;
	}
	return false;
}

/* The first of our locks in the partition, or the one after "last"; NULL at the end. */
static PROCLOCK *
next_own_lock(int partition, PROCLOCK *last)
{
#if PG_MAJORVERSION_NUM >= 16
	dlist_node *head = &MyProc->myProcLocks[partition].head;
	dlist_node *next = last != NULL ? last->procLink.next : head->next;

	return next != head && next != NULL ? dlist_container(PROCLOCK, procLink, next) : NULL;
#else
	SHM_QUEUE  *head = &MyProc->myProcLocks[partition];

	return (PROCLOCK *) SHMQueueNext(head, last != NULL ? &last->procLink : head, offsetof(PROCLOCK, procLink));
#endif
}

bool
locks_exclude_others(bool (*is_private) (Oid relation))
{
	bool		excludes = false;

	for (int partition = 0; partition < NUM_LOCK_PARTITIONS && !excludes; partition++)
	{
		/* Others add only weak locks to our lists, so this needs no lock. */
		if (next_own_lock(partition, NULL) == NULL)
			continue;

		LWLockAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED);
		for (PROCLOCK *own = next_own_lock(partition, NULL); own != NULL && !excludes; own = next_own_lock(partition, own))
		{
			const LOCKTAG *tag = &own->tag.myLock->tag;

			excludes = (own->holdMask & EXCLUSIVE_MODES) != 0 &&
				(tag->locktag_type == LOCKTAG_RELATION || tag->locktag_type == LOCKTAG_RELATION_EXTEND || tag->locktag_type == LOCKTAG_PAGE) &&
				!is_private(tag->locktag_field2);
		}
		LWLockRelease(LockHashPartitionLockByIndex(partition));
	}
	return excludes;
}
