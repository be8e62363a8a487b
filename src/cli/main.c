// SPDX-License-Identifier: MIT
/* The entry point of the ksym program. */
#include "cli/bus_error.h"
#include "cli/program.h"
#include "cli/terminal.h"

int main(int argc, char **argv)
{
	int status = STATUS_USAGE;

	bus_error_explain();
	if (argc)
		status = program_run(argv[0], &(struct words){ argv + 1, argc - 1 });
	if (!stdout_failed() && fail(stdout_flush()))
		status = STATUS_OUTPUT;
	pager_stop();
	return status;
}
