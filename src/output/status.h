/* SPDX-License-Identifier: MIT */
/* The status line of top and the browser: how many samples have no name and why, and how many are
 * lost. */
#ifndef KSYM_OUTPUT_STATUS_H
#define KSYM_OUTPUT_STATUS_H

#include "replay/replay.h"

/* While no worker runs. `*has_losses`: a sample was lost or has no name. */
struct ksym_error *ksym_status_put(struct ksym_replay *replay, struct ksym_buf *out,
				   bool *has_losses);

#endif
