/*
 * kernel_files.c
 *	  Reading the files of /proc and /sys.
 */
#include "postgres.h"

#include <math.h>

#include "base/kernel_files.h"

bool
kernel_file_line(const char *folder, const char *name, const char *key, char rest[MAXPGPATH])
{
	char		path[MAXPGPATH];
	char		line[MAXPGPATH];
	bool		is_found = false;
	FILE	   *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "re");
	if (file == NULL)
		return false;
	while (!is_found && fgets(line, sizeof(line), file) != NULL)
		is_found = strncmp(line, key, strlen(key)) == 0;
	(void) fclose(file);

	if (is_found)
		strlcpy(rest, line + strlen(key), strcspn(line, "\n") - strlen(key) + 1);
	return is_found;
}

double
kernel_file_number(const char *folder, const char *name, const char *key)
{
	char		rest[MAXPGPATH];

	return kernel_file_line(folder, name, key, rest) && rest[0] >= '0' && rest[0] <= '9' ? strtod(rest, NULL) : NAN;
}

static const char *
folder_of(int pid)
{
	static char folder[sizeof("/proc/-2147483648")];

	snprintf(folder, sizeof(folder), "/proc/%d", pid);
	return folder;
}

bool
kernel_file_process_sleeps(int pid)
{
	char		state[MAXPGPATH];

	return kernel_file_line(folder_of(pid), "status", "State:\t", state) && state[0] == 'S';
}

double
kernel_file_process_io(int pid, const char *key)
{
	return kernel_file_number(folder_of(pid), "io", key);
}
