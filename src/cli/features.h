/* SPDX-License-Identifier: MIT */
/* The optional features of perf's builds, and whether ksym does what each stands for. */
#ifndef KSYM_CLI_FEATURES_H
#define KSYM_CLI_FEATURES_H

#include <stdbool.h>

struct feature {
	const char *name, *macro; /* as perf has them */
	bool is_present;
};

/* By its name or its macro, in either case; NULL if perf has no such feature. */
const struct feature *feature_find(const char *name);
bool feature_is_present(const struct feature *feature);
/* A line of `perf version --build-options`, on standard output. */
void feature_print(const struct feature *feature);
void features_print_all(void);

#endif
