// SPDX-License-Identifier: MIT
/*
 * `perf test -w NAME ARGS...`, linked with the workloads of perf's source. The scripts need their
 * symbols and lines, which a distribution's perf lacks.
 */
#include <dlfcn.h>
#include <stdio.h>

/* What perf's DEFINE_WORKLOAD() defines. */
struct workload {
	const char *name;
	int (*run)(int argc, const char **argv);
};

int main(int argc, const char **argv)
{
	const struct workload *workload;
	char symbol[128];

	snprintf(symbol, sizeof(symbol), "workload__%s", argc > 3 ? argv[3] : "");
	workload = dlsym(RTLD_DEFAULT, symbol);
	if (!workload) {
		fprintf(stderr, "there is no %s\n", symbol);
		return 1;
	}
	return workload->run(argc - 4, argv + 4);
}
