/* SPDX-License-Identifier: MIT */
/* A tour of the public API that writes down every answer. A call that lacks memory is repeated. */
#ifndef KSYM_TESTS_TOUR_H
#define KSYM_TESTS_TOUR_H

#include <stdio.h>

#include "ksym.h"

struct tour {
	struct ksym_options options;
	const char *recording; /* or NULL */
	const char *elf;       /* or NULL */
	int32_t pid;	       /* or 0 */
	bool has_no_addresses;
	int32_t vmm_pid;
	uint64_t time;
	char **queries; /* 0xADDRESS, NAME, OWNER:NAME, or one of live_queries.c; ends with NULL */
};

struct tour_handles {
	struct ksym_files *files;
	struct ksym_recording *recording;
	struct ksym_resolver *resolver;
};

/* Each exits on any error but a lack of memory. `out` must be able to seek. */
struct tour_handles tour_open(const struct tour *tour);
void tour_queries(const struct tour *tour, const struct tour_handles *handles, FILE *out);
void tour_samples(struct ksym_recording *recording, FILE *out);
void tour_close(struct tour_handles *handles);

/* Only one allocation ever fails, so a call that fails twice has not recovered. */
bool tour_must_repeat(struct ksym_error *err, int attempt);
#define INSIST(call) for (int attempt = 1; tour_must_repeat(call, attempt); attempt++)

bool tour_write_result(void *out, const struct ksym_result *result);
/* False if the query is none of its kinds. */
bool tour_live_query(const struct tour_handles *handles, const char *query, FILE *out);
void tour_close_processes(void);

#endif
