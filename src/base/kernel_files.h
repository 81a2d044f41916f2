/*
 * kernel_files.h
 *	  Reading the files of /proc and /sys.  These allocate nothing that lasts, and raise no error.
 */
#ifndef BULK_IO_KERNEL_FILES_H
#define BULK_IO_KERNEL_FILES_H

/* Copy the rest of the first line that begins with "key".  Returns false if there is none. */
extern bool kernel_file_line(const char *folder, const char *name, const char *key, char rest[MAXPGPATH]);

/* NAN if there is no such number, as for a limit of "max". */
extern double kernel_file_number(const char *folder, const char *name, const char *key);

/* One of the counters in /proc/PID/io, or NAN. */
extern double kernel_file_process_io(int pid, const char *key);

/* Is it in a wait that a signal would end?  False if that cannot be told. */
extern bool kernel_file_process_sleeps(int pid);

#endif							/* BULK_IO_KERNEL_FILES_H */
