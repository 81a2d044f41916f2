/*
 * devices.c
 *	  Which tablespaces, and the WAL, lie on the same disks.
 *
 * Two file systems can share a disk, as partitions or logical volumes do.  So
 * we follow each through sysfs to the disks at the bottom, and those that have
 * any in common are one device.  Wrongly taking two devices for one only makes
 * writers yield without need, but the opposite mistake would let them stall
 * clients.  So a file system whose disks cannot be found (btrfs, ZFS, NFS, or
 * no sysfs) joins the data directory, and if that is the one, all do.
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
#include "storage/spin.h"

#define REFRESH_MS 100

/* A device counts as being read for so long after its last read. */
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
	LWLock	   *refresh_lock;	/* only ever tried, and guards the next four */
	double		refreshed;
	time_t		surveyed;		/* pg_tblspc as it was modified then, or 0 */
	uint64		reads[MAX_DEVICES];
	double		read_at[MAX_DEVICES];

	slock_t		mutex;			/* for changes to the layout, and others'
								 * reads */
	pg_atomic_uint32 generation;	/* of the placements */
	Layout		layout;
} SharedDevices;

static SharedDevices *shared;

void
devices_reserve(void)
{
	LWLock	   *lock = reserve_lock("BulkIODevices");
	const Device everything = {.has_data = true,.has_wal = true,.is_read = true};

	shared = reserve_memory("bulk_io devices", sizeof(SharedDevices));
	if (shared == NULL)
		return;
	shared->refresh_lock = lock;
	SpinLockInit(&shared->mutex);
	pg_atomic_init_u32(&shared->generation, 1);
	shared->layout.devices[0] = everything;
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

static uint64
disks_of_folder(Layout *layout, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? disks_under(layout, status.st_dev) : 0;
}

/*
 * The device that has any of these disks, or else a free one.  There is always
 * an answer, which is 0 for unknown disks.
 */
static int
find_device(const Layout *layout, uint64 disks)
{
	int			unused = 0;

	if (disks == 0 || layout->disks_of[0] == 0)
		return 0;
	for (int device = MAX_DEVICES - 1; device >= 0; device--)
	{
		if (layout->disks_of[device] & disks)
			return device;
		if (layout->disks_of[device] == 0)
			unused = device;
	}
	return unused;
}

/* Make these disks part of one device, which takes in any that share them. */
static void
add_disks(Layout *layout, uint64 disks)
{
	int			first = find_device(layout, disks);

	if (layout->disks_of[0] == 0)
		return;
	layout->disks_of[first] |= disks;
	for (int device = first - 1; device >= 0; device--)
	{
		if (layout->disks_of[device] & disks)
		{
			layout->disks_of[device] |= layout->disks_of[first];
			layout->disks_of[first] = 0;
			first = device;
		}
	}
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

/* Returns false if the tablespaces could not be listed. */
static bool
survey(Layout *layout)
{
	static uint64 disks_of_tablespace[MAX_TABLESPACES];
	DIR		   *links = opendir("pg_tblspc");
	struct dirent *entry;
	uint64		wal_disks;
	int			count = 0;

	if (links == NULL)
		return false;
	memset(layout, 0, sizeof(*layout));
	layout->disks_of[0] = disks_of_folder(layout, "base");
	wal_disks = disks_of_folder(layout, XLOGDIR);
	add_disks(layout, wal_disks);
	while (count < MAX_TABLESPACES && (entry = readdir(links)) != NULL)
	{
		Oid			tablespace = atooid(entry->d_name);
		char		path[MAXPGPATH];

		if (!OidIsValid(tablespace))
			continue;
		snprintf(path, sizeof(path), "pg_tblspc/%u", tablespace);
		layout->placements[count].tablespace = tablespace;
		disks_of_tablespace[count] = disks_of_folder(layout, path);
		add_disks(layout, disks_of_tablespace[count++]);
	}
	closedir(links);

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

/* Survey again if a tablespace has come or gone. */
static void
refresh_layout(void)
{
	static Layout layout;
	struct stat status;

	if (stat("pg_tblspc", &status) != 0 || (shared->surveyed != 0 && status.st_mtime == shared->surveyed) || !survey(&layout))
		return;

	/* Another change within the second would leave the time as it is. */
	shared->surveyed = llabs(time(NULL) - status.st_mtime) > 1 ? status.st_mtime : 0;
	SpinLockAcquire(&shared->mutex);
	shared->layout = layout;
	pg_atomic_fetch_add_u32(&shared->generation, 1);
	SpinLockRelease(&shared->mutex);
}

/*
 * Has the device completed a read since the last call, or is it at one?  True
 * if it keeps no count.
 */
static bool
has_reads(int device)
{
	const Layout *layout = &shared->layout;
	uint64		before = shared->reads[device];
	bool		may_be_reading = false;

	shared->reads[device] = 0;
	for (int i = 0; i < layout->ndisks; i++)
	{
		uint64		numbers[2];

		if (!((layout->disks_of[device] >> i) & 1))
			continue;
		if (read_numbers(layout->disks[i], "/stat", numbers))
			shared->reads[device] += numbers[0];
		may_be_reading |= !read_numbers(layout->disks[i], "/queue/iostats", numbers) || numbers[0] == 0 ||
			!read_numbers(layout->disks[i], "/inflight", numbers) || numbers[0] > 0;
	}
	return may_be_reading || shared->reads[device] != before;
}

static void
refresh_reads(double now)
{
	Device	   *devices = shared->layout.devices;

	for (int device = 0; device < MAX_DEVICES && shared->layout.nplacements > 0; device++)
	{
		if (devices[device].has_data && has_reads(device))
			shared->read_at[device] = now;
		SpinLockAcquire(&shared->mutex);
		devices[device].is_read = devices[device].has_data && now - shared->read_at[device] < READ_MEMORY_MS;
		SpinLockRelease(&shared->mutex);
	}
}

void
devices_refresh(void)
{
	double		now = clock_ms();

	if (now - *(volatile double *) &shared->refreshed < REFRESH_MS || !LWLockConditionalAcquire(shared->refresh_lock, LW_EXCLUSIVE))
		return;
	shared->refreshed = now;
	refresh_layout();
	refresh_reads(now);
	LWLockRelease(shared->refresh_lock);
}

void
devices_list(Device *devices)
{
	SpinLockAcquire(&shared->mutex);
	memcpy(devices, shared->layout.devices, sizeof(shared->layout.devices));
	SpinLockRelease(&shared->mutex);
}

int
device_of(Oid tablespace)
{
	static Placement last;
	static uint32 generation;

	if (tablespace == last.tablespace && generation == pg_atomic_read_u32(&shared->generation))
		return last.device;

	last.tablespace = tablespace;
	last.device = 0;
	SpinLockAcquire(&shared->mutex);
	generation = pg_atomic_read_u32(&shared->generation);
	for (int i = 0; i < shared->layout.nplacements && last.device == 0; i++)
	{
		if (shared->layout.placements[i].tablespace == tablespace)
			last.device = shared->layout.placements[i].device;
	}
	SpinLockRelease(&shared->mutex);
	return last.device;
}
