/* SPDX-License-Identifier: MIT */
/* One line on a timeline's samples: how many have no name and why, and how many are lost. */
#ifndef KSYM_OUTPUT_STATUS_H
#define KSYM_OUTPUT_STATUS_H

#include "replay/replay.h"

/* While no worker runs. The text is printable. `*has_losses` is false if nothing lacks. */
struct ksym_error *ksym_status_put(struct ksym_replay *replay, struct ksym_buf *out,
				   bool *has_losses);

#endif
