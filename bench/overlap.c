/*
 * overlap.c
 *	  Would a dense buffered checkpoint gain from a second core?
 *
 * Usage: overlap FILE MEGABYTES STAGES
 *
 * Overwrites the file as a checkpoint does: copy 1 MB, write it, start its
 * writeback, and fsync at the end.  A second thread takes over the last STAGES
 * of those three, from 0 to 2.  Prints the seconds spent in each and in the
 * fsync, and the elapsed time.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RUN_SIZE (1024L * 1024)
#define BLOCK_SIZE 8192
#define COPIES 4

enum
{
	COPY, WRITE, START, STAGES
};

static int	file;
static long runs;
static long handed_over;
static char *pool;
static char copies[COPIES][RUN_SIZE];
static sem_t ready;
static sem_t free_copies;
static double spent[STAGES];

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

static void
do_stage(long stage, long run)
{
	char	   *copy = copies[handed_over == 2 ? run % COPIES : 0];
	double		start = now();

	for (long at = 0; stage == COPY && at < RUN_SIZE; at += BLOCK_SIZE)
		memcpy(copy + at, pool + run * RUN_SIZE + at, BLOCK_SIZE);
	if (stage == WRITE && (pwrite(file, copy, RUN_SIZE, run * RUN_SIZE) != RUN_SIZE || sem_post(&free_copies) != 0))
		abort();
	if (stage == START && sync_file_range(file, run * RUN_SIZE, RUN_SIZE, SYNC_FILE_RANGE_WRITE) != 0)
		abort();
	spent[stage] += now() - start;
}

static void *
help(void *unused)
{
	for (long run = 0; run < runs; run++)
	{
		sem_wait(&ready);
		for (long stage = STAGES - handed_over; stage < STAGES; stage++)
			do_stage(stage, run);
	}
	return NULL;
}

int
main(int argc, char **argv)
{
	pthread_t	helper = {0};
	double		start;
	double		written;

	if (argc != 4)
		return 2;
	file = open(argv[1], O_WRONLY);
	runs = strtol(argv[2], NULL, 10);
	handed_over = strtol(argv[3], NULL, 10);
	pool = malloc(runs * RUN_SIZE);
	if (file < 0 || pool == NULL)
		return 1;
	memset(pool, 1, runs * RUN_SIZE);
	sem_init(&ready, 0, 0);
	sem_init(&free_copies, 0, COPIES);

	start = now();
	if (handed_over > 0 && pthread_create(&helper, NULL, help, NULL) != 0)
		return 1;
	for (long run = 0; run < runs; run++)
	{
		sem_wait(&free_copies);
		for (long stage = 0; stage < STAGES - handed_over; stage++)
			do_stage(stage, run);
		sem_post(&ready);
	}
	if (handed_over > 0)
		pthread_join(helper, NULL);
	written = now();
	if (fsync(file) != 0)
		return 1;

	printf("%f %f %f %f %f\n", spent[COPY], spent[WRITE], spent[START], now() - written, now() - start);
	return 0;
}
