/*
 * wal_sample.c
 *	  Sampling the WAL that a recovery would replay.
 *
 * Core's counters of records and images lag by as long as a statement runs, and
 * a standby has none.  The WAL itself has neither fault.  The samples lie at
 * multiples of a power of two, so each look finds most of them in the kernel's
 * cache, and agrees with the last.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "common/hashfn.h"
#include "base/shortage.h"
#include "deadline/wal_sample.h"
#include "port/pg_bitutils.h"
#include "server/compat.h"

#define MAX_SAMPLES 64

/* Index builds and table rewrites log as many images as a record can take. */
#define LONGEST_RECORD ((uint64) (XLR_MAX_BLOCK_ID + 4) * BLCKSZ)

/* Until the WAL has grown by this factor, the last look is scaled up. */
#define GROWTH 1.05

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

void
wal_count_record(WalCounts *counts, XLogReaderState *reader)
{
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
	return (int) Min(segment->limit - page, XLOG_BLCKSZ);
}

/*
 * WalCounts the records that begin between "from" and "to".  Returns false if the
 * segment cannot be opened, as when a checkpoint has just removed it, or there
 * is no memory for a reader.  A stretch with no readable record, such as the
 * padding after a switch, is a valid sample of nothing.
 */
static bool
take_sample(WalCounts *counts, const Span *span, XLogRecPtr from, XLogRecPtr to)
{
	OpenSegment segment = {.number = from / wal_segment_size,.limit = Min(to + LONGEST_RECORD, span->end)};
	XLogReaderState *reader;
	char	   *ignored;

	segment.fd = open_segment(segment.number, span->timeline);
	if (segment.fd < 0)
		segment.fd = open_segment(segment.number, span->first_timeline);
	if (segment.fd < 0)
		return false;

	wal_counts_begin_sample(counts);
	reader = XLogReaderAllocate(wal_segment_size, NULL, XL_ROUTINE(.page_read = read_page), &segment);
	if (reader == NULL)
		shortage_note_errno(ENOMEM);
	else
	{
		if (!XLogRecPtrIsInvalid(XLogFindNextRecord(reader, from)))
		{
			while (reader->EndRecPtr < to && XLogReadRecord(reader, &ignored) != NULL)
				wal_count_record(counts, reader);
		}
		XLogReaderFree(reader);
	}
	CloseTransientFile(segment.fd);
	return reader != NULL;
}

static RecoveryWork
sample_span(const Span *span)
{
	uint64		length = span->end - span->redo;
	uint64		stride = pg_nextpower2_64(Max(length / MAX_SAMPLES, SAMPLE_BYTES));
	uint64		offset = (stride - SAMPLE_BYTES) / 2 / SAMPLE_BYTES * SAMPLE_BYTES;
	WalCounts	   *counts = palloc0_object(WalCounts);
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

		if (from < to && take_sample(counts, span, from, to))
			covered += to - from;
	}

	work = wal_counts_work(counts, (double) length / (double) Max(covered, 1), NBuffers, fullPageWrites);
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
		found = sample_span(&span);
		sampled = span;
		growth = 1;
	}
	terms_add(&work.replay, &found.replay, growth);
	terms_add(&work.closing, &found.closing, growth);
	work.file_records = found.file_records * growth;
	work.spilled = found.spilled;
	return work;
}
