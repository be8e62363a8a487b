// SPDX-License-Identifier: MIT
#include "perfdata/encode.h"

#include <limits.h>

size_t ksym_perf_record_begin(struct ksym_buf *out, uint32_t type, uint16_t misc, bool swap)
{
	size_t start = out->len;

	ksym_put_u32(out, type, swap);
	ksym_put_u16(out, misc, swap);
	ksym_put_u16(out, 0, swap);
	return start;
}

static void pad_to_words(struct ksym_buf *out, size_t start)
{
	ksym_buf_fill(out, 0, (start - out->len) % 8);
}

void ksym_perf_record_end(struct ksym_buf *out, size_t start, bool swap)
{
	uint16_t size;

	pad_to_words(out, start);
	if (out->len - start > KSYM_PERF_MAX_RECORD_SIZE)
		out->failed = true;
	if (out->failed)
		return;
	size = out->len - start;
	size = ksym_load_u16(&size, swap);
	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

void ksym_perf_marker_encode(uint32_t type, bool swap, struct ksym_buf *out)
{
	ksym_perf_record_end(out, ksym_perf_record_begin(out, type, 0, swap), swap);
}

static void put_name(struct ksym_buf *out, const char *text)
{
	ksym_buf_put(out, text, strnlen(text, PATH_MAX - 1));
	ksym_buf_putc(out, '\0');
}

void ksym_perf_string_encode(const char *text, bool swap, struct ksym_buf *out)
{
	size_t len = strlen(text), size = ksym_align_up(len + 1, 8);

	ksym_put_u32(out, size, swap);
	ksym_buf_put(out, text, len);
	ksym_buf_fill(out, 0, size - len);
}

static void put_pair(struct ksym_buf *out, uint32_t first, uint32_t second, bool swap)
{
	ksym_put_u32(out, first, swap);
	ksym_put_u32(out, second, swap);
}

static void put_mmap(const struct ksym_perf_sideband *record, bool swap, struct ksym_buf *out)
{
	put_pair(out, record->pid, record->tid, swap);
	ksym_put_u64(out, record->mmap.start, swap);
	ksym_put_u64(out, record->mmap.size, swap);
	ksym_put_u64(out, record->mmap.pgoff, swap);
	if (record->mmap.is_mmap2) {
		if (record->mmap.build_id.size) {
			ksym_buf_put(out, (uint8_t[4]){ record->mmap.build_id.size }, 4);
			ksym_buf_put(out, record->mmap.build_id.bytes, KSYM_BUILD_ID_MAX);
		} else {
			put_pair(out, record->mmap.major, record->mmap.minor, swap);
			ksym_put_u64(out, record->mmap.inode, swap);
			ksym_put_u64(out, record->mmap.inode_generation, swap);
		}
		put_pair(out, record->mmap.prot, record->mmap.flags, swap);
	}
	put_name(out, record->mmap.path);
}

static void put_body(const struct ksym_perf_sideband *record, bool swap, struct ksym_buf *out)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
		put_mmap(record, swap, out);
		break;
	case PERF_RECORD_COMM:
		put_pair(out, record->pid, record->tid, swap);
		put_name(out, record->comm.name);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		put_pair(out, record->pid, record->task.ppid, swap);
		put_pair(out, record->tid, record->task.ptid, swap);
		ksym_put_u64(out, record->task.time, swap);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		if (record->type == PERF_RECORD_LOST)
			ksym_put_u64(out, record->lost.id, swap);
		ksym_put_u64(out, record->lost.count, swap);
		break;
	case PERF_RECORD_BPF_EVENT:
		ksym_put_u16(out, record->bpf.type, swap);
		ksym_put_u16(out, record->bpf.flags, swap);
		ksym_put_u32(out, record->bpf.id, swap);
		ksym_put_u64(out, record->bpf.tag, swap);
		break;
	case PERF_RECORD_KSYMBOL:
		ksym_put_u64(out, record->ksymbol.start, swap);
		ksym_put_u32(out, record->ksymbol.size, swap);
		ksym_put_u16(out, record->ksymbol.type, swap);
		ksym_put_u16(out, record->ksymbol.flags, swap);
		put_name(out, record->ksymbol.name);
		break;
	case PERF_RECORD_CGROUP:
		ksym_put_u64(out, record->cgroup.id, swap);
		put_name(out, record->cgroup.path);
		break;
	case KSYM_PERF_RECORD_CALLCHAIN_DEFERRED:
		ksym_put_u64(out, record->deferred.cookie, swap);
		ksym_put_u64(out, record->deferred.callchain.count, swap);
		for (size_t i = 0; i < record->deferred.callchain.count; i++)
			ksym_put_u64(out, ksym_perf_word(&record->deferred.callchain, i), swap);
		break;
	default:
		break;
	}
}

static void put_trailer(const struct ksym_perf_header *header,
			const struct ksym_perf_sideband *record, struct ksym_buf *out)
{
	const struct ksym_perf_event *event = record->event ? record->event : header->events.at[0];
	uint64_t type = event->attr.sample_id_all ? event->attr.sample_type : 0;
	uint64_t id = record->event && event->ids.len ? event->ids.at[0] : 0;

	if (type & PERF_SAMPLE_TID)
		put_pair(out, record->id_pid, record->id_tid, header->swap);
	if (type & PERF_SAMPLE_TIME)
		ksym_put_u64(out, record->time, header->swap);
	if (type & PERF_SAMPLE_ID)
		ksym_put_u64(out, id, header->swap);
	if (type & PERF_SAMPLE_STREAM_ID)
		ksym_put_u64(out, id, header->swap);
	if (type & PERF_SAMPLE_CPU)
		put_pair(out, record->cpu, 0, header->swap);
	if (type & PERF_SAMPLE_IDENTIFIER)
		ksym_put_u64(out, id, header->swap);
}

void ksym_perf_sideband_encode(const struct ksym_perf_header *header,
			       const struct ksym_perf_sideband *record, struct ksym_buf *out)
{
	uint32_t type = record->type;
	uint16_t misc = record->misc;
	size_t start;

	if (type == PERF_RECORD_MMAP && record->mmap.is_mmap2) {
		type = PERF_RECORD_MMAP2;
		misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
		misc |= record->mmap.build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
	}
	start = ksym_perf_record_begin(out, type, misc, header->swap);
	put_body(record, header->swap, out);
	pad_to_words(out, start);
	put_trailer(header, record, out);
	ksym_perf_record_end(out, start, header->swap);
}

void ksym_perf_build_id_encode(const struct ksym_perf_build_id *entry, bool swap,
			       struct ksym_buf *out)
{
	size_t start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_BUILD_ID,
					      entry->cpumode | KSYM_PERF_MISC_BUILD_ID_SIZE, swap);

	ksym_put_u32(out, entry->pid, swap);
	ksym_buf_put(out, entry->id.bytes, KSYM_BUILD_ID_MAX);
	ksym_buf_put(out, (uint8_t[4]){ entry->id.size }, 4);
	put_name(out, entry->path);
	ksym_perf_record_end(out, start, swap);
}

size_t ksym_perf_stored_attr_size(const struct ksym_perf_header *header)
{
	size_t size = 0;

	ksym_vec_for_each(event, &header->events)
		size = KSYM_MAX(size, (*event)->stored_attr.size);
	return ksym_align_up(size, 8);
}

void ksym_perf_attr_encode(const struct ksym_perf_event *event, size_t size, bool swap,
			   struct ksym_buf *out)
{
	const size_t rest = offsetof(struct perf_event_attr, config);

	ksym_put_u32(out, event->attr.type, swap);
	ksym_put_u32(out, size, swap);
	ksym_buf_put(out, event->stored_attr.data + rest, event->stored_attr.size - rest);
	ksym_buf_fill(out, 0, size - event->stored_attr.size);
}

void ksym_perf_ids_encode(const struct ksym_perf_event *event, size_t most, bool swap,
			  struct ksym_buf *out)
{
	for (size_t i = 0; i < event->ids.len && i < most; i++)
		ksym_put_u64(out, event->ids.at[i], swap);
}
