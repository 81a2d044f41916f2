/*
 * advice_stalls.c
 *	  The findings that sum up the last day's stalls.
 *
 * Stalls share a row if they have the same cause, command and remedy.  Their
 * relations do not part them, or one job on many partitions would fill the list.
 * The row with the longest wait comes first.  Every stall is in some row.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "sql/advice.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#define MOST_FINDINGS 10
#define NAMED_RELATIONS 3

static const char *const findings[CAUSES] = {
	[CAUSE_UNKNOWN] = "stalls of unknown cause",
	[CAUSE_CHECKPOINT] = "stalls from checkpoints",
	[CAUSE_KERNEL_WRITEBACK] = "stalls from kernel writeback",
	[CAUSE_WAL_FILE] = "stalls from WAL file creation",
	[CAUSE_AUTOVACUUM] = "stalls from autovacuum",
	[CAUSE_STATEMENT] = "stalls from statements",
	[CAUSE_BACKUP] = "stalls from backups",
	[CAUSE_SYNCHRONOUS_STANDBY] = "stalls from a synchronous standby",
};

/* Stalls are added worst first. */
typedef struct StallGroup
{
	const char *suggestion;
	const Stall *worst;			/* NULL while it is empty */
	StallTotals totals;
	int			by_cause[CAUSES];
	TimestampTz last_began;

	/*
	 * A stall for each; one more than are named, to know that there are
	 * others.
	 */
	const Stall *relations[NAMED_RELATIONS + 1];
	int			nrelations;
} StallGroup;

static int
worst_first(const void *a, const void *b)
{
	const Stall *one = a;
	const Stall *other = b;

	if (one->longest_wait != other->longest_wait)
		return one->longest_wait > other->longest_wait ? -1 : 1;
	return (one->id < other->id) - (one->id > other->id);
}

static Stall *
read_stalls(int *count)
{
	IdRange		ids = latency_read_totals().stalls;
	TimestampTz since = GetCurrentTimestamp() - ADVICE_HOURS * USECS_PER_HOUR;
	Stall	   *stalls = palloc((ids.next - ids.first) * sizeof(Stall));

	*count = 0;
	for (int64 id = ids.first; id < ids.next; id++)
	{
		if (latency_read_stall(id, &stalls[*count]) && stalls[*count].finished_at >= since)
			(*count)++;
	}
	qsort(stalls, *count, sizeof(Stall), worst_first);
	return stalls;
}

static bool
has_relation(const Stall *stall)
{
	return OidIsValid(stall->relation) || OidIsValid(stall->file.relNumber);
}

static void
add_to_group(StallGroup *group, const Stall *stall)
{
	if (group->worst == NULL)
		group->worst = stall;
	group->totals.stalls++;
	group->totals.time += (double) (stall->finished_at - stall->started_at) / 1000;
	group->totals.commits_delayed += stall->commits_delayed;
	group->by_cause[stall->cause]++;
	group->last_began = Max(group->last_began, stall->started_at);

	for (int i = 0; i < group->nrelations; i++)
	{
		if (group->relations[i]->relation == stall->relation && RelFileLocatorEquals(group->relations[i]->file, stall->file))
			return;
	}
	if (has_relation(stall) && group->nrelations <= NAMED_RELATIONS)
		group->relations[group->nrelations++] = stall;
}

/* NULL if it would take one group too many. */
static StallGroup *
group_for(StallGroup *groups, const Stall *stall, const char *suggestion)
{
	for (StallGroup *group = groups; group < groups + MOST_FINDINGS; group++)
	{
		if (group->worst == NULL)
			group->suggestion = suggestion;
		if (group->worst == NULL ||
			(group->worst->cause == stall->cause && strcmp(group->worst->command, stall->command) == 0 && strcmp(group->suggestion, suggestion) == 0))
			return group;
	}
	return NULL;
}

/* One that has been dropped, or is in another database, has only its number. */
static const char *
relation_name(const Stall *stall)
{
	Oid			relation = relation_here(stall->file, stall->relation);
	const char *name = OidIsValid(relation) ? get_rel_name(relation) : NULL;
	const char *schema = name != NULL ? get_namespace_name(get_rel_namespace(relation)) : NULL;
	const char *database;
	const char *number;

	if (schema != NULL)
		return quote_qualified_identifier(schema, name);
	database = get_database_name(stall->file.dbOid);
	number = OidIsValid(stall->relation) ? psprintf("relation %u", stall->relation) : psprintf("file %u", stall->file.relNumber);
	return database != NULL ? psprintf("%s of database %s", number, quote_identifier(database)) : number;
}

static const char *
to_the_second(TimestampTz time)
{
	return DatumGetCString(DirectFunctionCall1(timestamptz_out, TimestampTzGetDatum(grain_floor(BY_SECOND, time))));
}

static const char *
plural(int64 count)
{
	return count == 1 ? "" : "s";
}

static void
describe_cost(StringInfo text, const StallGroup *group)
{
	const StallTotals *totals = &group->totals;

	appendStringInfo(text, "%" PRId64 " stall%s lasted %.1f s and delayed %" PRId64 " commit%s. The longest wait was %.0f ms, in the stall of %s",
					 totals->stalls, plural(totals->stalls), totals->time / 1000, totals->commits_delayed, plural(totals->commits_delayed),
					 group->worst->longest_wait, to_the_second(group->worst->started_at));
	if (group->last_began != group->worst->started_at)
		appendStringInfo(text, "; the last stall was at %s", to_the_second(group->last_began));
	appendStringInfoChar(text, '.');
}

static const char *
describe_finding(const StallGroup *group)
{
	const Stall *worst = group->worst;
	StringInfoData text;

	initStringInfo(&text);
	describe_cost(&text, group);
	if (worst->pid != 0)
		appendStringInfo(&text, " The worst came from %s%sprocess %d.", worst->command, worst->command[0] != '\0' ? " in " : "", worst->pid);
	for (int i = 0; i < Min(group->nrelations, NAMED_RELATIONS); i++)
		appendStringInfo(&text, "%s%s", i > 0 ? ", " : group->nrelations > 1 ? " Relations: " : " Relation: ", relation_name(group->relations[i]));
	if (group->nrelations > 0)
		appendStringInfoString(&text, group->nrelations > NAMED_RELATIONS ? " and others." : ".");
	if (worst->evidence[0] != '\0')
		appendStringInfo(&text, " %s", worst->evidence);
	if (worst->exemption[0] != '\0')
		appendStringInfo(&text, " Why it was not slowed: %s", worst->exemption);
	return text.data;
}

static const char *
describe_mixture(const StallGroup *group, const char *remark)
{
	const char *separator = " By cause: ";
	StringInfoData text;

	initStringInfo(&text);
	describe_cost(&text, group);
	for (Cause cause = 0; cause < CAUSES; cause++)
	{
		if (group->by_cause[cause] == 0)
			continue;
		appendStringInfo(&text, "%s%s %d", separator, cause_names[cause], group->by_cause[cause]);
		separator = ", ";
	}
	appendStringInfo(&text, ". %s", remark);
	return text.data;
}

bool
advice_on_stalls(Rows *rows, const Recent *recent, Suffering *suffering)
{
	StallGroup	groups[MOST_FINDINGS] = {0};
	StallGroup	lesser = {0};
	StallGroup	remedied = {0};
	int			count;
	Stall	   *stalls = read_stalls(&count);

	for (const Stall *stall = stalls; stall < stalls + count; stall++)
	{
		const char *suggestion = advice_remedy(stall, recent);
		StallGroup *group = suggestion != NULL ? group_for(groups, stall, suggestion) : &remedied;

		CHECK_FOR_INTERRUPTS();
		add_to_group(group != NULL ? group : &lesser, stall);
		if (suggestion != NULL)
			suffering->until[stall->cause] = Max(suffering->until[stall->cause], stall->finished_at);
	}

	for (const StallGroup *group = groups; group < groups + MOST_FINDINGS && group->worst != NULL; group++)
		advice_emit(rows, findings[group->worst->cause], describe_finding(group), group->suggestion);
	if (lesser.worst != NULL)
		advice_emit(rows, "lesser stalls", describe_mixture(&lesser, "bulk_io_stalls has each."), "See to the findings above first.");
	if (remedied.worst != NULL)
		advice_emit(rows, "stalls before a change", describe_mixture(&remedied, "What bears on them has been changed since."), NULL);
	return count > 0;
}
