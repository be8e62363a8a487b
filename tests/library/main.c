// SPDX-License-Identifier: MIT
/*
 * usage: library_tour once|starved|threads [NAME=VALUE...] QUERY...
 *
 * Prints the answers of one tour. "starved" then repeats it with each allocation failing in turn,
 * and "threads" on many threads at once; each must give the same answers.
 */
#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "failing_allocator.h"
#include "tour.h"

enum {
	THREADS = 8,
	THREAD_ROUNDS = 10,
};

struct transcript {
	char *text;
	size_t size;
};

static struct transcript take_tour(const struct tour *tour, bool with_samples)
{
	struct tour_handles handles = tour_open(tour);
	struct transcript transcript;
	FILE *out = open_memstream(&transcript.text, &transcript.size);

	tour_queries(tour, &handles, out);
	if (handles.recording && with_samples)
		tour_samples(handles.recording, out);
	tour_close(&handles);
	fclose(out);
	return transcript;
}

/* Frees `got`. */
static bool agrees(struct transcript got, struct transcript wanted)
{
	bool same = got.size == wanted.size && !memcmp(got.text, wanted.text, got.size);

	if (!same)
		fprintf(stderr, "other answers:\n%.*s", (int)got.size, got.text);
	free(got.text);
	return same;
}

static size_t count_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	size_t count = 0;

	while (folder && readdir(folder))
		count++;
	if (folder)
		closedir(folder);
	return count;
}

static bool starve(const struct tour *tour, struct transcript wanted)
{
	size_t descriptors = count_descriptors(), nth = 0;

	do {
		allocator_fail_nth(++nth);
		fprintf(stderr, "allocation %zu\r", nth);
		if (!agrees(take_tour(tour, true), wanted))
			return false;
		if (allocator_live_blocks() || count_descriptors() != descriptors) {
			fprintf(stderr, "\na block or a descriptor has leaked\n");
			return false;
		}
	} while (allocator_has_failed());

	allocator_fail_nth(0); /* what runs at exit may allocate too */
	fprintf(stderr, "\nsurvived %zu failures\n", nth - 1);
	return true;
}

struct racer {
	pthread_t thread;
	const struct tour *tour;
	const struct tour_handles *handles;
	pthread_barrier_t *start;
	struct transcript transcript;
};

static void *run_racer(void *context)
{
	struct racer *racer = context;
	FILE *out = open_memstream(&racer->transcript.text, &racer->transcript.size);

	pthread_barrier_wait(racer->start);
	tour_queries(racer->tour, racer->handles, out);
	fclose(out);
	return NULL;
}

/* A new resolver each round, so that the threads meet wherever something loads on first use. */
static bool race(const struct tour *tour, struct transcript wanted)
{
	struct racer racers[THREADS];
	pthread_barrier_t start;
	bool same = true;

	pthread_barrier_init(&start, NULL, THREADS);
	for (int round = 0; round < THREAD_ROUNDS && same; round++) {
		struct tour_handles handles = tour_open(tour);

		for (int i = 0; i < THREADS; i++) {
			racers[i] = (struct racer){ .tour = tour, &handles, &start };
			if (pthread_create(&racers[i].thread, NULL, run_racer, &racers[i]))
				abort();
		}
		for (int i = 0; i < THREADS; i++) {
			pthread_join(racers[i].thread, NULL);
			same &= agrees(racers[i].transcript, wanted);
		}
		tour_close(&handles);
	}
	pthread_barrier_destroy(&start);
	return same;
}

static const char *setting(char **words, const char *name)
{
	for (; *words; words++) {
		if (!strncmp(*words, name, strlen(name)))
			return *words + strlen(name);
	}
	return NULL;
}

static int run(const char *mode, char **words)
{
	const char *module_paths[] = { setting(words, "module="), NULL };
	const char *guest = setting(words, "guest="), *time = setting(words, "time=");
	const char *pid = setting(words, "pid="), *files = setting(words, "files=");
	const char *elf_paths[] = { files && *files ? files : NULL, NULL };
	struct tour tour = {
		.options = { .size = sizeof(struct ksym_options),
			     .flags = setting(words, "running=") ? KSYM_OPEN_RUNNING : 0,
			     .elf_paths = elf_paths,
			     .buildid_dir = setting(words, "cache="),
			     .debuginfod_urls = setting(words, "servers="),
			     .kallsyms = setting(words, "kallsyms="),
			     .vmlinux = setting(words, "vmlinux="),
			     .proc_modules = setting(words, "modules="),
			     .module_paths = module_paths,
			     .symfs = setting(words, "symfs="),
			     .guest_kallsyms = setting(words, "guestkallsyms=") },
		.recording = setting(words, "recording="),
		.elf = setting(words, "elf="),
		.pid = pid ? (int32_t)strtol(pid, NULL, 10) : 0,
		.has_no_addresses = files,
		.vmm_pid = guest ? (int32_t)strtol(guest, NULL, 10) : KSYM_HOST,
		.time = time ? strtoull(time, NULL, 10) : KSYM_AT_END,
		.queries = words,
	};
	bool threads = !strcmp(mode, "threads"), passed = true;
	struct transcript wanted;

	while (*tour.queries && strchr(*tour.queries, '='))
		tour.queries++;
	wanted = take_tour(&tour, !threads);
	fwrite(wanted.text, 1, wanted.size, stdout);
	fflush(stdout);

	if (threads)
		passed = race(&tour, wanted);
	else if (!strcmp(mode, "starved"))
		passed = starve(&tour, wanted);
	free(wanted.text);
	return !passed;
}

int main(int argc, char **argv)
{
	return argc < 2 ? 2 : run(argv[1], argv + 2);
}
