/* SPDX-License-Identifier: MIT */
/* Writes a recording as the directory of a CTF trace. */
#ifndef KSYM_CLI_CTF_DIRECTORY_H
#define KSYM_CLI_CTF_DIRECTORY_H

#include "output/export/ctf.h"

/*
 * The directory may exist if it is empty or, with `replaces`, holds nothing but a trace. A failure
 * leaves no part of the new trace. Sets the `append` and `context` of `opts`.
 */
struct ksym_error *ctf_directory_write(const char *path, bool replaces, struct ksym_replay *replay,
				       struct ksym_ctf_opts *opts);

#endif
