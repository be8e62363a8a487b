/* SPDX-License-Identifier: MIT */
/* The mappings of a live process, from /proc/PID/maps. */
#ifndef KSYM_USER_MAPS_H
#define KSYM_USER_MAPS_H

#include <limits.h>

#include "user/user.h"

/* Fills `out` but for its pid and time, and `access` as in "r-xp". The path points into `line`. */
bool ksym_maps_parse_line(const char *line, struct ksym_user_map *out, char access[5]);

/*
 * Asks an open maps file for the executable mapping at an address, with its build id if the kernel
 * can read that. Returns 0; ENOENT if there is none; ESRCH after an exit or exec; ENOTTY before
 * Linux 6.11; or another errno value. The path points into `path`. If that is NULL, the answer has
 * neither path nor build id, and comes much sooner.
 */
int ksym_maps_query(int fd, uint64_t address, struct ksym_user_map *out, char path[PATH_MAX]);

#endif
