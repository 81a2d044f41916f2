/*
 * devices.h
 *	  Which tablespaces, and the WAL, lie on the same disks.
 *
 * A device is known by a small number, the same in every process.  Device 0
 * has the data directory.
 */
#ifndef BULK_IO_DEVICES_H
#define BULK_IO_DEVICES_H

/* With more of either, all is taken to be one device. */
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
 * Notice new tablespaces, and which devices are being read.  This looks at
 * every tablespace's folder now and then, and so can block.  Only the worker
 * may call it, several times a second, and then the second as it exits.
 * Without a worker, all is one device.
 */
extern void devices_refresh(void);
extern void devices_forget(void);

/* Fill an array of MAX_DEVICES, in which unused ones are all zeroes. */
extern void devices_list(Device *devices);

extern int	device_of(Oid tablespace);
extern int	device_of_wal(void);

#endif							/* BULK_IO_DEVICES_H */
