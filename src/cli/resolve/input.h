/* SPDX-License-Identifier: MIT */
/* Standard input in runs of whole lines, each as soon as it has arrived. */
#ifndef KSYM_CLI_RESOLVE_INPUT_H
#define KSYM_CLI_RESOLVE_INPUT_H

#include "base/text.h"

typedef struct ksym_error *input_lines_fn(void *context, struct ksym_text *lines);

/* Calls `take` before each wait for more. Compressed and UTF-16 input is read to its end first. */
struct ksym_error *input_each_run(input_lines_fn *take, void *context);

#endif
