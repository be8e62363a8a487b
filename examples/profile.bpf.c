// SPDX-License-Identifier: MIT
/* The BPF half of profile.c: copies the stacks of each sample into a ring buffer. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "profile.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 8 << 20);
} samples SEC(".maps");

SEC("perf_event")
int take_sample(void *context)
{
	__u32 pid = bpf_get_current_pid_tgid() >> 32;
	struct sample *sample = pid ? bpf_ringbuf_reserve(&samples, sizeof(*sample), 0) : NULL;

	if (!sample)
		return 0;
	sample->pid = pid;
	bpf_get_current_comm(sample->comm, sizeof(sample->comm));
	bpf_get_stack(context, sample->kernel, sizeof(sample->kernel), 0);
	bpf_get_stack(context, sample->user, sizeof(sample->user), BPF_F_USER_STACK);
	bpf_ringbuf_submit(sample, 0);
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
