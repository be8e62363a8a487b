/* SPDX-License-Identifier: MIT */
/*
 * Labels for different functions that share a name in one object: "work(int)" for a C++ overload,
 * and "show (2 of 8)" for the second of eight static functions, counted by address. A label is the
 * same in every boot and for every load of a module.
 */
#ifndef KSYM_REPLAY_LABELS_H
#define KSYM_REPLAY_LABELS_H

#include "replay/replay.h"

/*
 * Sets `label` in each frame whose name is also that of another function in these recordings.
 * All frames are named, and no worker runs.
 */
struct ksym_error *ksym_replay_label_frames(struct ksym_replay *const *replays, size_t count);

#endif
