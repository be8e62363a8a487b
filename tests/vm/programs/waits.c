// SPDX-License-Identifier: MIT
/*
 * Threads that wait in known ways: for a timer, a lock, a pipe and a vfork child. Prints the name,
 * tid, lifetime and start of each, in nanoseconds. With an argument, they start once that file
 * exists.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	ROUNDS = 10,
	MS = 1000000
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static int requests[2];

static int64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static void back_off(long ms)
{
	nanosleep(&(struct timespec){ 0, ms * MS }, NULL);
}

static void compute(long ms)
{
	for (int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + ms * MS;
	     now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 20000; i++)
			;
}

static void poll_status(void)
{
	back_off(150);
}

static void update_table(void)
{
	pthread_mutex_lock(&table_lock);
	compute(30);
	back_off(60);
	pthread_mutex_unlock(&table_lock);
	back_off(20);
}

static void send_request(void)
{
	back_off(120);
	if (write(requests[1], "", 1) != 1)
		exit(1);
}

static void await_request(void)
{
	char request;

	if (read(requests[0], &request, 1) != 1)
		exit(1);
}

static void spawn_child(void)
{
	pid_t child = vfork();

	if (!child) {
		back_off(120);
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

static struct job {
	const char *name;
	void (*round)(void);
	pthread_t thread;
	pid_t tid;
	long long start, end;
} jobs[] = {
	{ "poller", poll_status },  { "worker-1", update_table }, { "worker-2", update_table },
	{ "client", send_request }, { "server", await_request },  { "spawner", spawn_child },
};

static void *run_job(void *argument)
{
	struct job *job = argument;

	pthread_setname_np(pthread_self(), job->name);
	job->start = now(CLOCK_MONOTONIC);
	for (int i = 0; i < ROUNDS; i++)
		job->round();
	job->tid = gettid();
	job->end = now(CLOCK_MONOTONIC);
	return NULL;
}

int main(int argc, char **argv)
{
	struct job *end = jobs + sizeof(jobs) / sizeof(*jobs);

	while (argc > 1 && access(argv[1], F_OK))
		back_off(20);
	if (pipe(requests))
		return 1;
	for (struct job *job = jobs; job < end; job++)
		pthread_create(&job->thread, NULL, run_job, job);
	for (struct job *job = jobs; job < end; job++)
		pthread_join(job->thread, NULL);
	for (struct job *job = jobs; job < end; job++)
		printf("%s %d %lld %lld\n", job->name, job->tid, job->end - job->start, job->start);
	return 0;
}
