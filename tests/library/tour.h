/* SPDX-License-Identifier: MIT */
/* A tour of the public API that writes down every answer. A call that lacks memory is repeated. */
#ifndef KSYM_TESTS_TOUR_H
#define KSYM_TESTS_TOUR_H

#include <stdio.h>

#include "ksym.h"

struct tour {
	struct ksym_options options;
	const char *recording; /* or NULL */
	int32_t vmm_pid;
	uint64_t time;
	char **queries; /* 0xADDRESS, NAME or OWNER:NAME; ends with NULL */
};

struct tour_handles {
	struct ksym_recording *recording;
	struct ksym_resolver *resolver;
};

/* Each exits on any error but a lack of memory. `out` must be able to seek. */
struct tour_handles tour_open(const struct tour *tour);
void tour_queries(const struct tour *tour, const struct ksym_resolver *resolver, FILE *out);
void tour_samples(struct ksym_recording *recording, FILE *out);
void tour_close(struct tour_handles *handles);

#endif
