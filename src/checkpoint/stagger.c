/*
 * stagger.c
 *	  Whether a checkpoint is staggered, and in which groups.
 *
 * We choose only the order and the pace.  Core marks each group's buffers, and
 * raises and writes whatever we leave; src/stagger.md says why that is safe.
 *
 * Pages are hashed into PARTITION_SLOTS slots, and a group is the run of slots
 * that makes up one partition of the partitioned elevator.  Raising a group
 * makes the next change to each of its pages log a full-page image.  Raising
 * the groups one at a time, each in its own part of the schedule, therefore
 * spreads those images out.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "base/core.h"
#include "base/settings.h"
#include "checkpoint/stagger.h"
#include "elevator/builtin.h"

/*
 * Why core cannot stagger the running checkpoint, or NULL.  Core calls
 * stagger_decide() before each checkpoint but not before a restartpoint.  All
 * restartpoints precede the first checkpoint, so they see the initial value.
 */
static const char *cores_obstacle = "Restartpoints are never staggered.";

/*
 * bulk_io.enabled when the running checkpoint was decided.  It can change at
 * any moment, but a checkpoint that began staggered stays so.
 */
static bool was_enabled = true;

const char *
stagger_objection(void)
{
	if (!stagger_fpw)
		return "\"bulk_io.stagger_fpw\" is off.";
	if (!was_enabled)
		return "\"bulk_io.enabled\" is off.";
	if (cores_obstacle != NULL)
		return cores_obstacle;
	if (settings.elevator != &partitioned_elevator)
		return "\"bulk_io.elevator\" is not \"partitioned\".";
	return NULL;
}

/*
 * Core takes the first thresholds from the last redo point that it knows.
 * After a promotion that is a restartpoint's, and can be older than a
 * checkpoint that a standby or a backup starts from.  The patch does not check
 * for this.
 */
static const char *
promotion_obstacle(void)
{
	XLogRecPtr	redo;
	TimeLineID	timeline;

	GetOldestRestartPoint(&redo, &timeline);
	return timeline != GetWALInsertionTimeLine() ? "The first checkpoint after a promotion is never staggered." : NULL;
}

bool
stagger_decide(int flags, const char *obstacle)
{
	cores_obstacle = obstacle != NULL ? obstacle : promotion_obstacle();
	was_enabled = extension_is_enabled();
	return stagger_objection() == NULL;
}

bool
stagger_is_last(const StaggerGroup *group)
{
	return group->next_slot == PARTITION_SLOTS;
}

void
stagger_raise_next(StaggerGroup *group, int partitions, bool hurried)
{
	uint32		partition = partition_of_slot(group->next_slot, partitions);

	group->slots = 0;
	while (!stagger_is_last(group) && (hurried || partition_of_slot(group->next_slot, partitions) == partition))
		group->slots |= UINT64CONST(1) << group->next_slot++;

	/* By slots, not by pages: which are dirty is not known before the raise. */
	group->from = group->to;
	group->to = (double) group->next_slot / PARTITION_SLOTS;

	(void) core.stagger_raise(group->slots);
}
