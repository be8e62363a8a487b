/* SPDX-License-Identifier: MIT */
/* `ksym kvm stat`, whose subcommands `ksym kvm` runs once it has added the default file. */
#ifndef KSYM_CLI_KVM_STAT_H
#define KSYM_CLI_KVM_STAT_H

#include "cli/command.h"

extern const struct command kvm_stat_command;

#endif
