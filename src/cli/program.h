/* SPDX-License-Identifier: MIT */
/* The program as a whole: its own flags, its version, and the choice of a command. */
#ifndef KSYM_CLI_PROGRAM_H
#define KSYM_CLI_PROGRAM_H

#include "cli/command.h"

/* The program as a command: all others are its subcommands, and it has no `run`. */
extern const struct command whole_program;

/* `called_as` is argv[0]. Returns the exit status. */
int program_run(const char *called_as, struct words *words);

#endif
