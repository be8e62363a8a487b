// SPDX-License-Identifier: MIT
/* The list of all commands. */
#include "cli/command.h"

#define COMMAND(name) extern const struct command cmd_##name;
#include "commands.inc"
#undef COMMAND

const struct command *const all_commands[] = {
#define COMMAND(name) &cmd_##name,
#include "commands.inc"
#undef COMMAND
	NULL,
};
