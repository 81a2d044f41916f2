/*
 * wal_sample.c
 *	  Sampling the WAL that a recovery would replay.
 *
 * Core's counters of records and images lag by as long as a statement runs, and
 * a standby has none.  The WAL itself has neither fault.  The samples lie at
 * multiples of a power of two, so each estimate finds most of them in the
 * kernel's cache, and agrees with the last.
 */
#include "postgres.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "base/shortage.h"
#include "common/hashfn.h"
#include "deadline/wal_sample.h"
#include "port/pg_bitutils.h"
#include "server/compat.h"

#define MAX_SAMPLES 64

/* Index builds and table rewrites log as many images as a record can take. */
#define LONGEST_RECORD ((uint64) (XLR_MAX_BLOCK_ID + 4) * BLCKSZ)

/* Until the WAL has grown by this factor, the last result is scaled up. */
#define GROWTH 1.05

/*
 * Core compares each buffer with each relation, or above so many does a binary
 * search, whose steps cost more.
 */
#define MOST_COMPARED 20
#define COMPARISONS_PER_STEP 3

typedef struct Span
{
	XLogRecPtr	redo;
	XLogRecPtr	end;
	TimeLineID	first_timeline;
	TimeLineID	timeline;
} Span;

typedef struct OpenSegment
{
	int			fd;
	XLogSegNo	number;
	XLogRecPtr	limit;			/* read no further than this */
} OpenSegment;

Drops
wal_record_drops(XLogReaderState *reader)
{
	uint8		info = XLogRecGetInfo(reader);
	uint8		operation = info & XLOG_XACT_OPMASK;
	Drops		drops = {0};

	if (XLogRecGetRmid(reader) != RM_XACT_ID || !(info & XLOG_XACT_HAS_INFO))
		return drops;
	if (operation == XLOG_XACT_COMMIT || operation == XLOG_XACT_COMMIT_PREPARED)
	{
		xl_xact_parsed_commit commit;

		ParseCommitRecord(info, (xl_xact_commit *) XLogRecGetData(reader), &commit);
		drops.count = commit.nrels;
		drops.locators = commit.xlocators;
	}
	else if (operation == XLOG_XACT_ABORT || operation == XLOG_XACT_ABORT_PREPARED)
	{
		xl_xact_parsed_abort rollback;

		ParseAbortRecord(info, (xl_xact_abort *) XLogRecGetData(reader), &rollback);
		drops.count = rollback.nrels;
		drops.locators = rollback.xlocators;
	}
	return drops;
}

Terms
wal_drop_amounts(int count)
{
	Terms		amounts = {0};

	if (count == 0)
		return amounts;
	amounts.of[COSTLY_SCANS] = 1;
	amounts.of[COSTLY_COMPARISONS] = count <= MOST_COMPARED ? count - 1 : COMPARISONS_PER_STEP * log2(count);
	amounts.of[COSTLY_RELATIONS] = count;
	return amounts;
}

static void
count_record(XLogReaderState *reader, void *arg)
{
	WalCounts  *counts = arg;
	Terms		drops = wal_drop_amounts(wal_record_drops(reader).count);

	terms_add(&counts->drops, &drops, 1);
	counts->records++;
	counts->bytes += XLogRecGetTotalLen(reader);
	counts->file_records += XLogRecGetRmid(reader) == RM_SMGR_ID;

	for (int id = 0; id <= XLogRecMaxBlockId(reader); id++)
	{
		const DecodedBkpBlock *block = XLogRecGetBlock(reader, id);
		Reference	reference = REFERENCE_CHANGE;
		uint32		key;

		if (!block->in_use)
			continue;
		if (block->flags & BKPBLOCK_WILL_INIT)
			reference = REFERENCE_NEW_PAGE;
		else if (block->apply_image)
			reference = REFERENCE_IMAGE;
		key = hash_bytes((const unsigned char *) &block->rlocator, sizeof(block->rlocator)) + block->forknum;
		wal_counts_add_page(counts, key, block->blkno, reference);
	}
}

/*
 * The WAL from the last completed checkpoint's redo pointer to what has been
 * flushed or, in recovery, replayed.
 */
static Span
span_now(void)
{
	Span		span;

	GetOldestRestartPoint(&span.redo, &span.first_timeline);
	span.end = RecoveryInProgress() ? GetXLogReplayRecPtr(&span.timeline) : GetFlushRecPtr(&span.timeline);
	span.end = Max(span.end, span.redo);
	return span;
}

double
wal_to_replay(void)
{
	Span		span = span_now();

	return (double) (span.end - span.redo);
}

static int
open_segment(XLogSegNo number, TimeLineID timeline)
{
	char		path[MAXPGPATH];

	XLogFilePath(path, timeline, number, wal_segment_size);
	return OpenTransientFile(path, O_RDONLY | PG_BINARY);
}

/*
 * The WAL reader's callback.  It fails outside the open segment and beyond its
 * limit, so a record that reaches there ends the sample.
 */
static int
read_page(XLogReaderState *reader, XLogRecPtr page, int needed, XLogRecPtr record, char *buffer)
{
	const OpenSegment *segment = reader->private_data;

	if (page + needed > segment->limit || !XLByteInSeg(page, segment->number, wal_segment_size) ||
		pread(segment->fd, buffer, XLOG_BLCKSZ, (off_t) XLogSegmentOffset(page, wal_segment_size)) != XLOG_BLCKSZ)
		return -1;

	/* The reader would next allocate the whole of such a record. */
	if (!XLogRecPtrIsInvalid(record) && page > record && ((XLogPageHeader) buffer)->xlp_rem_len > LONGEST_RECORD)
		return -1;
	return (int) Min(segment->limit - page, XLOG_BLCKSZ);
}

/*
 * Visit the records that begin between "from" and "to".  Returns false if the
 * segment cannot be opened, as when a checkpoint has just removed it, or there
 * is no memory for a reader.  A stretch with no readable record, such as the
 * padding after a switch, is a valid sample of nothing.
 */
static bool
read_records(const Span *span, XLogRecPtr from, XLogRecPtr to, void (*visit) (XLogReaderState *reader, void *arg), void *arg)
{
	OpenSegment segment = {.number = from / wal_segment_size,.limit = Min(to + LONGEST_RECORD, span->end)};
	XLogReaderState *reader;
	char	   *ignored;

	segment.fd = open_segment(segment.number, span->timeline);
	if (segment.fd < 0)
		segment.fd = open_segment(segment.number, span->first_timeline);
	if (segment.fd < 0)
		return false;

	reader = XLogReaderAllocate(wal_segment_size, NULL, XL_ROUTINE(.page_read = read_page), &segment);
	if (reader == NULL)
		shortage_note_errno(ENOMEM);
	else
	{
		if (!XLogRecPtrIsInvalid(XLogFindNextRecord(reader, from)))
		{
			while (reader->EndRecPtr < to && XLogReadRecord(reader, &ignored) != NULL)
				visit(reader, arg);
		}
		XLogReaderFree(reader);
	}
	CloseTransientFile(segment.fd);
	return reader != NULL;
}

/* The work in so many bytes of WAL that is like the span's. */
static RecoveryWork
sample_span(const Span *span, double bytes)
{
	uint64		length = span->end - span->redo;
	uint64		stride = pg_nextpower2_64(Max(length / MAX_SAMPLES, SAMPLE_BYTES));
	uint64		offset = (stride - SAMPLE_BYTES) / 2 / SAMPLE_BYTES * SAMPLE_BYTES;
	WalCounts  *counts = palloc0_object(WalCounts);
	uint64		covered = 0;
	RecoveryWork work;

	/*
	 * The offset keeps the samples off the segments' starts, which a switch
	 * would overrate.
	 */
	for (XLogRecPtr at = span->redo / stride * stride + offset; at < span->end; at += stride)
	{
		XLogRecPtr	from = Max(at, span->redo);
		XLogRecPtr	to = Min(at + SAMPLE_BYTES, span->end);

		wal_counts_begin_sample(counts);
		if (from < to && read_records(span, from, to, count_record, counts))
			covered += to - from;
	}

	work = wal_counts_work(counts, bytes / (double) Max(covered, 1), NBuffers, fullPageWrites);
	pfree(counts);
	return work;
}

RecoveryWork
wal_sample(void)
{
	static Span sampled;
	static RecoveryWork found;
	Span		span = span_now();
	double		growth = (double) (span.end - span.redo) / (double) Max(sampled.end - sampled.redo, 1);
	RecoveryWork work = {0};

	if (span.redo != sampled.redo || growth > GROWTH)
	{
		found = sample_span(&span, (double) (span.end - span.redo));
		sampled = span;
		growth = 1;
	}
	terms_add(&work.replay, &found.replay, growth);
	terms_add(&work.closing, &found.closing, growth);
	terms_add(&work.drops, &found.drops, growth);
	work.file_records = found.file_records * growth;
	work.spilled = found.spilled;
	return work;
}

RecoveryWork
wal_sample_between(XLogRecPtr from, XLogRecPtr to, double bytes)
{
	Span		span = span_now();

	span.redo = Max(from, span.redo);
	span.end = Max(to, span.redo);
	return sample_span(&span, bytes);
}

static void
summarize(XLogReaderState *reader, void *arg)
{
	RecordSummary *summary = arg;

	summary->manager = XLogRecGetRmid(reader);
	summary->dropped = wal_record_drops(reader).count;
}

RecordSummary
wal_record_at(XLogRecPtr lsn)
{
	Span		span = span_now();
	RecordSummary summary = {.manager = RM_XLOG_ID};

	/* At a page's start, the record comes after the header. */
	(void) read_records(&span, lsn, lsn + (lsn % XLOG_BLCKSZ == 0 ? SizeOfXLogLongPHD : 0) + 1, summarize, &summary);
	return summary;
}
