/* SPDX-License-Identifier: MIT */
/* `report --tasks` and `--mmaps`: a recording's threads as a tree, each below its parent. */
#ifndef KSYM_OUTPUT_TASKS_H
#define KSYM_OUTPUT_TASKS_H

#include "replay/replay.h"

/* With `with_maps`, each process is followed by the maps of its last program. */
struct ksym_error *ksym_tasks_write(struct ksym_replay *replay, const struct ksym_filter *filter,
				    bool with_maps, struct ksym_error *(*drain)(struct ksym_buf *));

#endif
