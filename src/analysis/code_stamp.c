// SPDX-License-Identifier: MIT
#include "analysis/code_stamp.h"

#include <bpf/bpf.h>

#include "base/file.h"
#include "base/hash.h"

uint64_t ksym_running_code_stamp(void)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob uevents = { 0 };
	uint64_t stamp;

	/* Each load and unload of a module is a uevent. BPF ids are not reused. */
	ksym_error_free(ksym_file_load("/sys/kernel/uevent_seqnum", KSYM_FILE_STRING, &uevents));
	stamp = uevents.data ? ksym_hash_string((const char *)uevents.data) : 0;
	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);)
		stamp = ksym_hash_mix(stamp, id);
	for (uint32_t id = 0; !bpf_link_get_next_id(id, &id);)
		stamp = ksym_hash_mix(stamp, ~(uint64_t)id);
	return stamp;
}
