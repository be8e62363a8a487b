/* SPDX-License-Identifier: MIT */
/* The output of a recording, and the rotation of an earlier one. */
#ifndef KSYM_RECORD_DESTINATION_H
#define KSYM_RECORD_DESTINATION_H

#include "event/system.h"

struct ksym_destination {
	int fd;
	int claim_fd;	/* holds the lock on the name; or -1 */
	bool is_stream; /* a descriptor, FIFO or device: it takes the pipe format */
	bool owns_fd;
	const char *path;
	char *link_target;	  /* holds `path`, if links were followed */
	char *temporary;	  /* until it is committed */
	struct ksym_names dumped; /* the finished files that are left, oldest first */
};

#define KSYM_DESTINATION_INIT ((struct ksym_destination){ .fd = -1, .claim_fd = -1 })

/*
 * Makes sure that `path` can be written and that no other recorder is writing it, and changes
 * nothing that is there. With `as_dir`, the records go to the file "data" in it. For a NULL path
 * they go to `fd`, which stays the caller's. With `as_dir` or `will_dump`, a stream is refused.
 */
struct ksym_error *ksym_destination_open(struct ksym_destination *destination, const char *path,
					 int fd, bool as_dir, bool will_dump);
/* Moves an earlier recording to PATH.old, and gives the new one its name. */
struct ksym_error *ksym_destination_commit(struct ksym_destination *destination);
/*
 * Closes the file and moves it to PATH.TIMESTAMP, which becomes the last of `dumped`. Unless
 * `most` is 0, it removes the oldest beyond that many.
 */
struct ksym_error *ksym_destination_dump(struct ksym_destination *destination, unsigned int most);
/* Starts the next file after a dump. */
struct ksym_error *ksym_destination_reopen(struct ksym_destination *destination);
/* Removes what was not committed. */
void ksym_destination_close(struct ksym_destination *destination);

#endif
