/*
 * history_file.c
 *	  The history on disk.
 *
 * Format 5, in the machine's byte order: FileHeader, the CheckpointRecords
 * and then the FlushRecords of the header's id ranges, oldest first, and a
 * CRC-32C of all that.  Every format starts with the magic and the version.
 *
 * Releases have written two other formats.  In format 2 the records end
 * earlier.  Format 4 has the text of a query in place of a command's tag.  That
 * can hold a password, so no file of format 4 is left on the disk.
 */
#include "postgres.h"

#include "pgstat.h"
#include "stats/history_file.h"
#include "stats/saved_file.h"

#define FILE_NAME PGSTAT_STAT_PERMANENT_DIRECTORY "/bulk_io_elevator.stat"
#define REJECTED_NAME FILE_NAME REJECTED_SUFFIX

#define FILE_MAGIC 0x4F494B42
#define FILE_VERSION 5
#define VERSION_WITH_SHORT_RECORDS 2
#define VERSION_WITH_QUERIES 4

typedef struct FileHeader
{
	uint32		magic;
	uint32		version;
	Summary		summary;
	double		unused[8];
} FileHeader;

StaticAssertDecl(sizeof(FileHeader) == 208 && sizeof(CheckpointRecord) == 3400 &&
				 offsetof(CheckpointRecord, pace) == 2888 && offsetof(CheckpointRecord, requester) == 3000 &&
				 sizeof(FlushRecord) == 944 && offsetof(FlushRecord, waits) == 536 && offsetof(FlushRecord, requester) == 552,
				 "the stored records have changed: raise FILE_VERSION, and keep reading the old");

static int64
length_of(IdRange ids)
{
	return ids.next - ids.first;
}

static bool
is_plausible(IdRange ids)
{
	return ids.first >= 1 && ids.next >= ids.first && length_of(ids) <= MAX_FILE_SIZE;
}

static size_t
checkpoint_size_in(const FileHeader *header)
{
	return header->version == VERSION_WITH_SHORT_RECORDS ? offsetof(CheckpointRecord, pace) : sizeof(CheckpointRecord);
}

static size_t
flush_size_in(const FileHeader *header)
{
	return header->version == VERSION_WITH_SHORT_RECORDS ? offsetof(FlushRecord, waits) : sizeof(FlushRecord);
}

static size_t
file_size_for(const FileHeader *header)
{
	return sizeof(FileHeader) + length_of(header->summary.checkpoints) * checkpoint_size_in(header) +
		length_of(header->summary.flushes) * flush_size_in(header) + sizeof(pg_crc32c);
}

/* What is wrong with a file's contents, or NULL. */
static const char *
objection_to(const char *image, size_t size)
{
	const FileHeader *header = (const FileHeader *) image;

	if (size < offsetof(FileHeader, summary))
		return "The file is truncated.";
	if (header->magic != FILE_MAGIC)
		return "The file is damaged.";
	if (header->version > FILE_VERSION)
		return "The file was written by a newer version of bulk_io_elevator.";
	if (header->version != FILE_VERSION && header->version != VERSION_WITH_QUERIES && header->version != VERSION_WITH_SHORT_RECORDS)
		return "The file has a format that no release of bulk_io_elevator writes.";
	if (size < sizeof(FileHeader))
		return "The file is truncated.";
	if (!is_plausible(header->summary.checkpoints) || !is_plausible(header->summary.flushes))
		return "The file is damaged.";
	if (size < file_size_for(header))
		return "The file is truncated.";

	if (size != file_size_for(header) || !saved_file_has_checksum(image, size))
		return "The file is damaged.";
	return NULL;
}

/*
 * Copy the stored records into a ring, and return the position after them.
 * Fields that an older format lacks come from "blank".  If
 * bulk_io.history_size has shrunk, newer records overwrite older ones, and
 * "ids" is narrowed to match.
 */
static const char *
unpack_ring(const char *from, size_t stored_size, const void *blank, void *ring, size_t record_size, int ring_size, IdRange *ids)
{
	for (int64 id = ids->first; id < ids->next; id++, from += stored_size)
	{
		char	   *record = (char *) ring + id % ring_size * record_size;

		memcpy(record, blank, record_size);
		memcpy(record, from, stored_size);
	}
	ids->first = Max(ids->first, ids->next - ring_size);
	return from;
}

static char *
pack_ring(char *to, const void *ring, size_t record_size, int ring_size, IdRange ids)
{
	for (int64 id = ids.first; id < ids.next; id++, to += record_size)
		memcpy(to, (const char *) ring + id % ring_size * record_size, record_size);
	return to;
}

static void
unpack(const char *image, History *history)
{
	const FileHeader *header = (const FileHeader *) image;
	Summary    *summary = &history->summary;
	const char *next = image + sizeof(FileHeader);
	CheckpointRecord checkpoint = {.pace = unobserved_pace,.backend_writes = NOT_OBSERVED};
	FlushRecord flush = {.waits = unobserved_waits};

	*summary = header->summary;
	next = unpack_ring(next, checkpoint_size_in(header), &checkpoint, history->checkpoints, sizeof(CheckpointRecord),
					   history->size, &summary->checkpoints);
	unpack_ring(next, flush_size_in(header), &flush, history->flushes, sizeof(FlushRecord),
				history->size, &summary->flushes);
}

/* The image need not be sound. */
static bool
holds_queries(const char *image, size_t size)
{
	return size >= offsetof(FileHeader, summary) && ((const FileHeader *) image)->version == VERSION_WITH_QUERIES;
}

/*
 * Turn a sound image of format 4 into today's.  Saving the loaded history
 * instead would drop the records that a smaller bulk_io.history_size has no
 * room for, even if this start then fails.
 */
static void
erase_queries(char *image)
{
	FileHeader *header = (FileHeader *) image;
	CheckpointRecord *checkpoints = (CheckpointRecord *) (header + 1);
	FlushRecord *flushes = (FlushRecord *) (checkpoints + length_of(header->summary.checkpoints));

	for (int64 i = 0; i < length_of(header->summary.checkpoints); i++)
		memset(checkpoints[i].requester.command, 0, sizeof(checkpoints[i].requester.command));
	for (int64 i = 0; i < length_of(header->summary.flushes); i++)
		memset(flushes[i].requester.command, 0, sizeof(flushes[i].requester.command));
	header->version = FILE_VERSION;
}

static void
load(History *history)
{
	size_t		size;
	char	   *image = saved_file_load(FILE_NAME, &size, objection_to);

	if (image == NULL)
		return;

	/* If storing fails, the history's first change removes the file. */
	if (holds_queries(image, size))
	{
		erase_queries(image);
		saved_file_store(FILE_NAME, image, size);
	}
	unpack(image, history);
	pfree(image);
}

/* In a damaged file there is no telling where the queries are. */
static void
remove_rejected_queries(void)
{
	size_t		size;
	char	   *image = saved_file_read(REJECTED_NAME, &size);

	if (image == NULL)
		return;
	if (holds_queries(image, size))
	{
		ereport(LOG, errmsg("removing file \"%s\", which can hold the text of queries", REJECTED_NAME));
		saved_file_remove(REJECTED_NAME);
	}
	pfree(image);
}

void
history_file_load(History *history)
{
	load(history);
	remove_rejected_queries();
}

void
history_file_save(const History *history)
{
	const Summary *summary = &history->summary;
	FileHeader	header = {FILE_MAGIC, FILE_VERSION, *summary};
	size_t		size = file_size_for(&header);
	char	   *image = palloc(size);
	char	   *next = image + sizeof(header);

	memcpy(image, &header, sizeof(header));
	next = pack_ring(next, history->checkpoints, sizeof(CheckpointRecord),
					 history->size, summary->checkpoints);
	pack_ring(next, history->flushes, sizeof(FlushRecord), history->size, summary->flushes);
	saved_file_store(FILE_NAME, image, size);
	pfree(image);
}

void
history_file_remove(void)
{
	saved_file_remove(FILE_NAME);
}
