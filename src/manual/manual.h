/* SPDX-License-Identifier: MIT */
/* The manual pages and shell completions, made while building from the tables that parse flags. */
#ifndef KSYM_MANUAL_MANUAL_H
#define KSYM_MANUAL_MANUAL_H

#include "base/buf.h"
#include "cli/program.h"

/* "ksym", "ksym-report" or "ksym-kvm-top", with `joint` between the words. */
void put_full_name(struct ksym_buf *out, const struct command *command, char joint);

void put_man_page(struct ksym_buf *out, const struct command *command);
void put_bash_completion(struct ksym_buf *out);
void put_zsh_completion(struct ksym_buf *out);

#endif
