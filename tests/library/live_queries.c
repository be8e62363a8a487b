// SPDX-License-Identifier: MIT
/* The tour's queries for stacks, build ids, and code that changes between two lookups. */
#include <inttypes.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tour.h"

enum {
	MAX_FRAMES = 16,
	MAX_PROCESSES = 256,
};

/* For "in:" and "!close", which only one thread may use. */
static struct ksym_resolver *processes[MAX_PROCESSES];
static size_t process_count;

static _Thread_local const char *last_source;

static const char *after(const char *query, const char *prefix)
{
	return strncmp(query, prefix, strlen(prefix)) ? NULL : query + strlen(prefix);
}

/* Numbers with commas between them. "<FILE" stands for the first line of that file. */
static size_t parse_numbers(const char *text, uint64_t numbers[MAX_FRAMES])
{
	char line[512] = "", *end;
	size_t count = 0;

	if (*text == '<') {
		FILE *file = fopen(text + 1, "r");

		if (!file || !fgets(line, sizeof(line), file))
			_Exit(3);
		fclose(file);
		text = line;
	}
	do {
		numbers[count++] = strtoull(text, &end, 0);
		text = end + 1;
	} while (*end == ',' && count < MAX_FRAMES);
	return count;
}

static void write_results(const struct ksym_result *results, size_t count, FILE *out)
{
	for (size_t i = 0; i < count; i++) {
		tour_write_result(out, &results[i]);
		last_source = results[i].source;
	}
}

static void write_stack(const struct ksym_resolver *resolver, const struct ksym_resolver *user,
			const uint64_t *addresses, size_t count, FILE *out)
{
	struct ksym_result results[MAX_FRAMES];

	INSIST(ksym_resolve_stack(resolver, user, addresses, &count, 0, results, sizeof(*results)))
	continue;
	write_results(results, count, out);
}

static void write_frames(const struct ksym_resolver *resolver,
			 const struct ksym_build_id_frame *frames, size_t count, FILE *out)
{
	struct ksym_result results[MAX_FRAMES];

	INSIST(ksym_resolve_build_ids(resolver, frames, &count, 0, results, sizeof(*results)))
	continue;
	write_results(results, count, out);
}

static void write_ids(const struct ksym_resolver *resolver, const char *text, FILE *out)
{
	struct ksym_build_id_frame frames[MAX_FRAMES];
	uint64_t addresses[MAX_FRAMES];
	size_t count = parse_numbers(text, addresses);

	INSIST(ksym_to_build_ids(resolver, addresses, count, frames))
	continue;
	for (size_t i = 0; i < count && frames[i].status; i++) {
		fputs("frame ", out);
		for (size_t j = 0; frames[i].status == KSYM_BUILD_ID_VALID && j < 20; j++)
			fprintf(out, "%02x", frames[i].build_id[j]);
		fprintf(out, "+0x%" PRIx64 "\n", frames[i].offset);
	}
	write_frames(resolver, frames, count, out);
}

/* "[BUILD_ID]+OFFSET", with commas between them. */
static void write_parsed_frames(const struct ksym_resolver *resolver, const char *text, FILE *out)
{
	struct ksym_build_id_frame frames[MAX_FRAMES] = { 0 };
	char *end = NULL;

	for (size_t i = 0; i < MAX_FRAMES && (!end || *end); i++, text = end + 1) {
		frames[i].status = *text == '+' ? KSYM_BUILD_ID_ADDRESS : KSYM_BUILD_ID_VALID;
		for (size_t j = 0; *text != '+'; j++, text += 2)
			frames[i].build_id[j] =
				(uint8_t)strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
		frames[i].offset = strtoull(text + 1, &end, 16);
	}
	write_frames(resolver, frames, MAX_FRAMES, out);
}

/* "PID,ADDRESS...": the addresses are the process's, or a chain of perf's that starts in the
 * kernel. */
static void write_in_process(const struct tour_handles *handles, const char *text, FILE *out)
{
	struct ksym_resolver **process = &processes[process_count++];
	uint64_t numbers[MAX_FRAMES];
	size_t count = parse_numbers(text, numbers);
	bool is_chain = numbers[1] >> 63;

	INSIST(ksym_resolver_open_process(handles->files, (int32_t)numbers[0], process))
	continue;
	write_stack(is_chain ? handles->resolver : *process, *process, numbers + 1, count - 1, out);
}

void tour_close_processes(void)
{
	while (process_count)
		ksym_resolver_close(processes[--process_count]);
}

static void write_state(const struct ksym_resolver *resolver, FILE *out)
{
	struct pollfd changes = { ksym_resolver_fd(resolver), POLLIN };

	fprintf(out, "state %s %s\n", ksym_resolver_is_stale(resolver) ? "stale" : "current",
		poll(&changes, 1, 0) > 0 ? "readable" : "quiet");
}

/* The bytes that a refresh reads, which tell whether it read kallsyms. */
static void refresh(struct ksym_resolver *resolver, FILE *out)
{
	unsigned long long bytes[2] = { 0 };

	for (int i = 0; i < 2; i++) {
		FILE *counts;

		if (i) {
			INSIST(ksym_resolver_refresh(resolver))
			continue;
		}
		counts = fopen("/proc/self/io", "r");
		if (!counts || fscanf(counts, "rchar: %llu", &bytes[i]) != 1)
			_Exit(3);
		fclose(counts);
	}
	fprintf(out, "refreshed %llu\n", bytes[1] - bytes[0]);
}

/* The child goes on with the tour, as a daemon would. */
static void go_on_in_child(void)
{
	int status;
	pid_t child = fork();

	if (child)
		_Exit(child < 0 || waitpid(child, &status, 0) < 0 || status);
}

/* root's commands get them back with their exec. */
static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capset, &header, none))
		_Exit(3);
}

bool tour_live_query(const struct tour_handles *handles, const char *query, FILE *out)
{
	uint64_t addresses[MAX_FRAMES];
	const char *rest;

	if ((rest = after(query, "stack:"))) {
		write_stack(handles->resolver, NULL, addresses, parse_numbers(rest, addresses),
			    out);
	} else if ((rest = after(query, "ids:"))) {
		write_ids(handles->resolver, rest, out);
	} else if ((rest = after(query, "frames:"))) {
		write_parsed_frames(handles->resolver, rest, out);
	} else if ((rest = after(query, "in:"))) {
		write_in_process(handles, rest, out);
	} else if ((rest = after(query, "$"))) {
		if (system(rest)) /* NOLINT(cert-env33-c): the test gives the command */
			_Exit(3);
	} else if ((rest = after(query, "#"))) {
		fprintf(out, "# %s\n", rest);
	} else if (after(query, "!close")) {
		tour_close_processes();
	} else if (after(query, "!source")) {
		fprintf(out, "source %s\n", last_source ?: "-");
	} else if (after(query, "!state")) {
		write_state(handles->resolver, out);
	} else if (after(query, "!refresh")) {
		refresh(handles->resolver, out);
	} else if (after(query, "!fork")) {
		go_on_in_child();
	} else if (after(query, "!unprivileged")) {
		drop_capabilities();
	} else if (after(query, "!warnings")) {
		for (size_t i = 0; (rest = ksym_resolver_warning(handles->resolver, i)); i++)
			fprintf(out, "warning %s\n", rest);
	} else {
		return false;
	}
	return true;
}
