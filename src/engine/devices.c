/*
 * devices.c
 *	  Which tablespaces, and the WAL, lie on the same disks.
 *
 * Two file systems can share a disk, as partitions or logical volumes do.  So
 * we follow each through sysfs to the disks at the bottom, and those that have
 * any in common are one device.  Wrongly taking two devices for one only makes
 * writers yield without need, but the opposite mistake would let them stall
 * clients.  So if the disks of any file system cannot be found (btrfs, ZFS,
 * NFS, or no sysfs), all is one device.
 *
 * A wait event does not say which file is being read.  Where several devices
 * hold data, the kernel's counters show which of them have reads.
 */
#include "postgres.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "access/xlog_internal.h"
#include "base/clock.h"
#include "base/reserve.h"
#include "engine/devices.h"
#include "storage/fd.h"
#include "storage/spin.h"

/* A volume can move to other disks, and a survey can fail by chance. */
#define SURVEY_EVERY_MS 60000

/*
 * A device counts as being read for so long after its last read, and all do
 * once the worker has not looked for so long.
 */
#define READ_MEMORY_MS 1000

/* A set of disks is a mask of their places in Layout.disks; 0 if unknown. */
#define MAX_DISKS 64

typedef struct Placement
{
	Oid			tablespace;
	int			device;
} Placement;

typedef struct Layout
{
	int			ndisks;
	dev_t		disks[MAX_DISKS];
	uint64		disks_of[MAX_DEVICES];
	Device		devices[MAX_DEVICES];
	int			nplacements;
	Placement	placements[MAX_TABLESPACES];	/* none is on device 0 */
} Layout;

typedef struct SharedDevices
{
	slock_t		mutex;			/* only the worker may read without it */
	pg_atomic_uint32 generation;	/* of the placements */
	double		refreshed;
	Layout		layout;
} SharedDevices;

static const Layout undivided = {.devices = {{.has_data = true,.has_wal = true,.is_read = true}}};

static SharedDevices *shared;

void
devices_reserve(void)
{
	shared = reserve_memory("bulk_io devices", sizeof(SharedDevices));
	if (shared == NULL)
		return;
	SpinLockInit(&shared->mutex);
	pg_atomic_init_u32(&shared->generation, 1);
	shared->layout = undivided;
}

typedef struct SysPath
{
	char		str[MAXPGPATH];
} SysPath;

static SysPath
sys_path(dev_t disk, const char *file)
{
	SysPath		path;

	snprintf(path.str, sizeof(path.str), "/sys/dev/block/%u:%u%s", major(disk), minor(disk), file);
	return path;
}

/*
 * Read the number with which a file of sysfs begins, and the one after the
 * next character.  The descriptor is one of those that fd.c holds in reserve.
 */
static bool
read_numbers(dev_t disk, const char *file, uint64 numbers[2])
{
	char text[	64] = "";
	char	   *rest;
	int			fd = open(sys_path(disk, file).str, O_RDONLY | O_CLOEXEC);
	bool		has_text = fd >= 0 && read(fd, text, sizeof(text) - 2) > 0;

	if (fd >= 0)
		close(fd);
	numbers[0] = strtoull(text, &rest, 10);
	numbers[1] = strtoull(rest + 1, NULL, 10);
	return has_text;
}

static uint64
mask_of_disk(Layout *layout, dev_t disk)
{
	int			i = 0;

	while (i < layout->ndisks && layout->disks[i] != disk)
		i++;
	if (i == MAX_DISKS)
		return 0;
	layout->disks[i] = disk;
	layout->ndisks = Max(layout->ndisks, i + 1);
	return UINT64CONST(1) << i;
}

/* The disks under a block device, which may be a partition or be stacked. */
static uint64
disks_under(Layout *layout, dev_t block)
{
	uint64		numbers[2];
	uint64		mask = 0;
	bool		is_known = true;
	DIR		   *slaves;
	struct dirent *entry;

	if (read_numbers(block, "/partition", numbers))
		return read_numbers(block, "/../dev", numbers) ? disks_under(layout, makedev(numbers[0], numbers[1])) : 0;

	slaves = opendir(sys_path(block, "/slaves").str);
	if (slaves == NULL)
		return 0;
	while (is_known && (entry = readdir(slaves)) != NULL)
	{
		char		file[MAXPGPATH / 2];
		uint64		more;

		if (entry->d_name[0] == '.')
			continue;
		snprintf(file, sizeof(file), "/slaves/%s/dev", entry->d_name);
		more = read_numbers(block, file, numbers) ? disks_under(layout, makedev(numbers[0], numbers[1])) : 0;
		is_known = more != 0;
		mask |= more;
	}
	closedir(slaves);
	if (!is_known)
		return 0;
	return mask != 0 ? mask : mask_of_disk(layout, block);
}

/* The first device that has any of these disks, or else a free one, or -1. */
static int
find_device(const Layout *layout, uint64 disks)
{
	int			unused = -1;

	for (int device = 0; device < MAX_DEVICES; device++)
	{
		if (layout->disks_of[device] & disks)
			return device;
		if (layout->disks_of[device] == 0 && unused < 0)
			unused = device;
	}
	return unused;
}

/*
 * Make the folder's disks part of one device, which takes in any others that
 * share them.  Returns the disks, or 0 if they are unknown or there is no room.
 */
static uint64
add_folder(Layout *layout, const char *path)
{
	struct stat status;
	uint64		disks = stat(path, &status) == 0 ? disks_under(layout, status.st_dev) : 0;
	int			first = find_device(layout, disks);

	if (first < 0)
		return 0;
	layout->disks_of[first] |= disks;
	for (int device = first + 1; device < MAX_DEVICES; device++)
	{
		if (layout->disks_of[device] & disks)
		{
			layout->disks_of[first] |= layout->disks_of[device];
			layout->disks_of[device] = 0;
		}
	}
	return disks;
}

static void
name_device(Layout *layout, int device)
{
	char	   *name = layout->devices[device].name;

	for (int i = 0; i < layout->ndisks; i++)
	{
		char		target[MAXPGPATH] = "";

		if (!((layout->disks_of[device] >> i) & 1) || readlink(sys_path(layout->disks[i], "").str, target, sizeof(target) - 1) < 0)
			continue;
		if (name[0] != '\0')
			strlcat(name, "+", NAMEDATALEN);
		strlcat(name, last_dir_separator(target) != NULL ? last_dir_separator(target) + 1 : target, NAMEDATALEN);
	}
}

/* Returns false if the disks of anything are unknown. */
static bool
survey(Layout *layout)
{
	static uint64 disks_of_tablespace[MAX_TABLESPACES];
	DIR		   *links = AllocateDir("pg_tblspc");
	struct dirent *entry;
	uint64		wal_disks;
	bool		is_known;
	int			count = 0;

	memset(layout, 0, sizeof(*layout));
	is_known = links != NULL && add_folder(layout, "base") != 0;
	wal_disks = add_folder(layout, XLOGDIR);
	while (is_known && (entry = ReadDirExtended(links, "pg_tblspc", DEBUG1)) != NULL)
	{
		Oid			tablespace = atooid(entry->d_name);
		uint64		disks = OidIsValid(tablespace) ? add_folder(layout, psprintf("pg_tblspc/%u", tablespace)) : 0;

		if (disks != 0 && count < MAX_TABLESPACES)
		{
			layout->placements[count].tablespace = tablespace;
			disks_of_tablespace[count++] = disks;
		}
		else if (OidIsValid(tablespace))
			is_known = false;
	}
	FreeDir(links);
	if (!is_known || wal_disks == 0)
		return false;

	/* Only now is it settled which disks go together. */
	layout->devices[0].has_data = true;
	layout->devices[find_device(layout, wal_disks)].has_wal = true;
	for (int i = 0; i < count; i++)
	{
		Placement	placement = {layout->placements[i].tablespace, find_device(layout, disks_of_tablespace[i])};

		layout->devices[placement.device].has_data = true;
		if (placement.device != 0)
			layout->placements[layout->nplacements++] = placement;
	}
	for (int device = 0; device < MAX_DEVICES; device++)
	{
		layout->devices[device].is_read = layout->devices[device].has_data;
		name_device(layout, device);
	}
	return true;
}

static void
publish(const Layout *layout)
{
	SpinLockAcquire(&shared->mutex);
	shared->layout = *layout;
	pg_atomic_fetch_add_u32(&shared->generation, 1);
	SpinLockRelease(&shared->mutex);
}

/* Survey again if a tablespace has come or gone, or if it is time. */
static void
refresh_layout(double now)
{
	static Layout layout;
	static time_t modified;
	static double surveyed;
	struct stat status = {0};

	if (stat("pg_tblspc", &status) == 0 && status.st_mtime == modified && now - surveyed < SURVEY_EVERY_MS)
		return;

	/* Another change within the second would leave the time as it is. */
	modified = llabs(time(NULL) - status.st_mtime) > 1 ? status.st_mtime : 0;
	surveyed = now;
	publish(survey(&layout) ? &layout : &undivided);
}

/*
 * Has the device completed a read since the last call, or is it at one?  True
 * if it keeps no count.
 */
static bool
has_reads(int device)
{
	static uint64 reads[MAX_DEVICES];
	const Layout *layout = &shared->layout;
	uint64		before = reads[device];
	bool		may_be_reading = false;

	reads[device] = 0;
	for (int i = 0; i < layout->ndisks; i++)
	{
		uint64		numbers[2];

		if (!((layout->disks_of[device] >> i) & 1))
			continue;
		if (read_numbers(layout->disks[i], "/stat", numbers))
			reads[device] += numbers[0];
		may_be_reading |= !read_numbers(layout->disks[i], "/queue/iostats", numbers) || numbers[0] == 0 ||
			!read_numbers(layout->disks[i], "/inflight", numbers) || numbers[0] > 0;
	}
	return may_be_reading || reads[device] != before;
}

void
devices_refresh(void)
{
	static double read_at[MAX_DEVICES];
	Device	   *devices = shared->layout.devices;
	double		now = clock_ms();

	refresh_layout(now);

	/* While one device has all the data, it has all the reads. */
	for (int device = 0; device < MAX_DEVICES; device++)
	{
		if (devices[device].has_data && (shared->layout.nplacements == 0 || has_reads(device)))
			read_at[device] = now;
	}

	SpinLockAcquire(&shared->mutex);
	for (int device = 0; device < MAX_DEVICES; device++)
		devices[device].is_read = devices[device].has_data && now - read_at[device] < READ_MEMORY_MS;
	shared->refreshed = now;
	SpinLockRelease(&shared->mutex);
}

void
devices_forget(void)
{
	publish(&undivided);
}

void
devices_list(Device *devices)
{
	double		refreshed;

	SpinLockAcquire(&shared->mutex);
	memcpy(devices, shared->layout.devices, sizeof(shared->layout.devices));
	refreshed = shared->refreshed;
	SpinLockRelease(&shared->mutex);

	if (clock_ms() - refreshed < READ_MEMORY_MS)
		return;
	for (int device = 0; device < MAX_DEVICES; device++)
		devices[device].is_read = devices[device].has_data;
}

int
device_of(Oid tablespace)
{
	static Placement placements[MAX_TABLESPACES];
	static int	count;
	static uint32 generation;

	if (generation != pg_atomic_read_u32(&shared->generation))
	{
		SpinLockAcquire(&shared->mutex);
		generation = pg_atomic_read_u32(&shared->generation);
		count = shared->layout.nplacements;
		memcpy(placements, shared->layout.placements, count * sizeof(Placement));
		SpinLockRelease(&shared->mutex);
	}

	for (int i = 0; i < count; i++)
	{
		if (placements[i].tablespace == tablespace)
			return placements[i].device;
	}
	return 0;
}

int
device_of_wal(void)
{
	int			device = MAX_DEVICES - 1;

	SpinLockAcquire(&shared->mutex);
	while (device > 0 && !shared->layout.devices[device].has_wal)
		device--;
	SpinLockRelease(&shared->mutex);
	return device;
}
