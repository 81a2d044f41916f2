/*
 * devices.h
 *	  Which tablespaces, and the WAL, lie on the same disks.
 *
 * A device is known by a small number, the same in every process.  Device 0
 * has the data directory, and any tablespace that is not known to lie
 * elsewhere.  Nothing here raises an error.
 */
#ifndef BULK_IO_DEVICES_H
#define BULK_IO_DEVICES_H

/* Any further devices or tablespaces count as part of device 0. */
#define MAX_DEVICES 16
#define MAX_TABLESPACES 1024

typedef struct Device
{
	char		name[NAMEDATALEN];	/* its disks; empty if they are unknown */
	bool		has_data;
	bool		has_wal;
	bool		is_read;		/* it may be what readers are waiting for */
} Device;

extern void devices_reserve(void);

/*
 * Notice new tablespaces, and which devices are being read.  This returns at
 * once if it was done a moment ago.  Otherwise it makes system calls, so hold
 * no lock that others may need.
 */
extern void devices_refresh(void);

/* Fill an array of MAX_DEVICES, in which unused ones are all zeroes. */
extern void devices_list(Device *devices);

extern int	device_of(Oid tablespace);

#endif							/* BULK_IO_DEVICES_H */
