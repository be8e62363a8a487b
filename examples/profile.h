/* SPDX-License-Identifier: MIT */
/* One sample, as profile.bpf.c hands it to profile.c. Unused frames are zero. */
#include <linux/types.h>

#define MAX_DEPTH 127

struct sample {
	__u32 pid;
	char comm[16];
	__u64 kernel[MAX_DEPTH], user[MAX_DEPTH];
};
