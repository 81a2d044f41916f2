/*
 * saved_file.c
 *	  Files in pg_stat that carry statistics over a clean restart.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stats/saved_file.h"
#include "storage/fd.h"

static pg_crc32c
checksum_of(const char *image, size_t size)
{
	pg_crc32c	crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, image, size - sizeof(crc));
	FIN_CRC32C(crc);
	return crc;
}

bool
saved_file_has_checksum(const char *image, size_t size)
{
	pg_crc32c	crc;

	memcpy(&crc, image + size - sizeof(crc), sizeof(crc));
	return EQ_CRC32C(crc, checksum_of(image, size));
}

char *
saved_file_read(const char *name, size_t *size)
{
	int			fd = OpenTransientFile(name, O_RDONLY | PG_BINARY);
	char	   *image = NULL;
	ssize_t		got = -1;
	struct stat status;
	int			read_errno;

	if (fd < 0)
		return NULL;

	if (fstat(fd, &status) == 0)
	{
		*size = Min(status.st_size, MAX_FILE_SIZE);
		image = palloc(*size);
		got = read(fd, image, *size);
	}
	read_errno = errno;
	CloseTransientFile(fd);

	if (got >= 0)
	{
		*size = got;
		return image;
	}
	if (image != NULL)
		pfree(image);
	errno = read_errno;
	return NULL;
}

static void
set_aside(const char *name, const char *objection)
{
	char		rejected[MAXPGPATH];
	bool		moved;

	snprintf(rejected, sizeof(rejected), "%s" REJECTED_SUFFIX, name);
	moved = rename(name, rejected) == 0;
	ereport(WARNING,
			errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("ignoring saved statistics in file \"%s\"", name),
			errdetail_internal("%s", objection),
			moved ? errhint("The file has been renamed to \"%s\".", rejected) :
			errhint("It could not be renamed to \"%s\": %m.", rejected));
}

char *
saved_file_load(const char *name, size_t *size, const char *(*objection_to) (const char *image, size_t size))
{
	char		temporary[MAXPGPATH];
	char	   *image;
	const char *objection;

	/* From a save that was cut short. */
	snprintf(temporary, sizeof(temporary), "%s" TEMPORARY_SUFFIX, name);
	saved_file_remove(temporary);

	image = saved_file_read(name, size);
	if (image == NULL)
	{
		if (errno != ENOENT)
			set_aside(name, psprintf("The file could not be read: %m."));
		return NULL;
	}

	objection = objection_to(image, *size);
	if (objection == NULL)
		return image;
	set_aside(name, objection);
	pfree(image);
	return NULL;
}

static bool
write_image(const char *name, const char *image, size_t size)
{
	FILE	   *file = AllocateFile(name, PG_BINARY_W);
	bool		written;

	if (file == NULL)
		return false;
	written = fwrite(image, size, 1, file) == 1;
	return FreeFile(file) == 0 && written;
}

void
saved_file_store(const char *name, char *image, size_t size)
{
	pg_crc32c	crc = checksum_of(image, size);
	char		temporary[MAXPGPATH];

	snprintf(temporary, sizeof(temporary), "%s" TEMPORARY_SUFFIX, name);
	memcpy(image + size - sizeof(crc), &crc, sizeof(crc));
	if (write_image(temporary, image, size))
		(void) durable_rename(temporary, name, LOG);
	else
	{
		ereport(LOG,
				errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", temporary));
		(void) unlink(temporary);
	}
}

/* A session can get here, and the log must not quote its query. */
void
saved_file_remove(const char *name)
{
	if (unlink(name) != 0 && errno != ENOENT)
		ereport(LOG,
				errcode_for_file_access(),
				errmsg("could not remove file \"%s\": %m", name),
				errhidestmt(true), errhidecontext(true));
}
