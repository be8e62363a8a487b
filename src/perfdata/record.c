// SPDX-License-Identifier: MIT
#include "perfdata/record.h"

#include "perfdata/off_cpu.h"
#include "perfdata/sample_inline.h"

/* The fields that follow the raw data. */
#define RARE_FIELDS                                                                  \
	(PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |  \
	 PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |        \
	 PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_AUX | \
	 PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

#define TRACEPOINT_FIELDS                                                        \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)
#define OPTIONAL_TRACEPOINT_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN)

static uint8_t place_field(uint64_t present, uint8_t *size)
{
	if (!present)
		return 0;
	*size += 8;
	return *size - 8;
}

static uint8_t place_trailer_field(uint64_t present, uint8_t *size)
{
	return present ? *size += 8 : 0;
}

struct ksym_perf_layout ksym_perf_layout_of(const struct perf_event_attr *attr)
{
	struct ksym_perf_layout at = { .fixed_size = KSYM_PERF_RECORD_HEADER_SIZE };
	uint64_t type = attr->sample_type;
	uint8_t identifier, id;

	identifier = place_field(type & PERF_SAMPLE_IDENTIFIER, &at.fixed_size);
	at.ip = place_field(type & PERF_SAMPLE_IP, &at.fixed_size);
	at.tid = place_field(type & PERF_SAMPLE_TID, &at.fixed_size);
	at.time = place_field(type & PERF_SAMPLE_TIME, &at.fixed_size);
	at.addr = place_field(type & PERF_SAMPLE_ADDR, &at.fixed_size);
	id = place_field(type & PERF_SAMPLE_ID, &at.fixed_size);
	place_field(type & PERF_SAMPLE_STREAM_ID, &at.fixed_size);
	at.cpu = place_field(type & PERF_SAMPLE_CPU, &at.fixed_size);
	at.period = place_field(type & PERF_SAMPLE_PERIOD, &at.fixed_size);
	at.id = identifier ? identifier : id;
	at.has_more = type & (PERF_SAMPLE_READ | PERF_SAMPLE_RAW | RARE_FIELDS);
	/* The raw data of a software event may hold the other fields: see take_off_cpu_fields(). */
	at.is_tracepoint = (type & ~(uint64_t)OPTIONAL_TRACEPOINT_FIELDS) == TRACEPOINT_FIELDS &&
			   attr->type != PERF_TYPE_SOFTWARE;
	if (!attr->sample_id_all)
		return at;

	identifier = place_trailer_field(type & PERF_SAMPLE_IDENTIFIER, &at.trailer_size);
	at.trailer_cpu = place_trailer_field(type & PERF_SAMPLE_CPU, &at.trailer_size);
	place_trailer_field(type & PERF_SAMPLE_STREAM_ID, &at.trailer_size);
	id = place_trailer_field(type & PERF_SAMPLE_ID, &at.trailer_size);
	at.trailer_time = place_trailer_field(type & PERF_SAMPLE_TIME, &at.trailer_size);
	at.trailer_tid = place_trailer_field(type & PERF_SAMPLE_TID, &at.trailer_size);
	at.trailer_id = identifier ? identifier : id;
	return at;
}

const struct ksym_perf_event *ksym_perf_search_event(const struct ksym_perf_header *header,
						     uint64_t id)
{
	const struct ksym_perf_event *event = ksym_map_get(&header->events_by_id, id);

	return !event && (!id || !header->events_by_id.index.count) ? header->events.at[0] : event;
}

static int32_t machine_by_id(const struct ksym_perf_header *header, uint64_t id)
{
	const int32_t *pid;

	if (likely(!header->machines_by_id.index.count))
		return 0;
	pid = ksym_map_get(&header->machines_by_id, id);
	return pid ? *pid : 0;
}

static inline struct ksym_perf_words take_words(struct ksym_cursor *in, uint64_t count, size_t each)
{
	const uint8_t *data = ksym_cursor_take_array(in, count, 8 * each);

	return (struct ksym_perf_words){ data, data ? count * each : 0, in->swap };
}

static inline struct ksym_bytes take_bytes(struct ksym_cursor *in, uint64_t size)
{
	const uint8_t *data = ksym_cursor_take(in, size);

	return (struct ksym_bytes){ data, data ? size : 0 };
}

static KSYM_ALWAYS_INLINE struct ksym_perf_words take_counts(struct ksym_cursor *in,
							     uint64_t format)
{
	size_t times = !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
		       !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	size_t each = 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
	const uint8_t *start = in->at;
	uint64_t members = format & PERF_FORMAT_GROUP ? ksym_cursor_u64(in) : 1;

	take_words(in, times, 1);
	take_words(in, members, each);
	return (struct ksym_perf_words){ start, (in->at - start) / 8, in->swap };
}

static struct ksym_perf_words take_branches(struct ksym_cursor *in,
					    const struct ksym_perf_event *event)
{
	uint64_t count = ksym_cursor_u64(in);
	struct ksym_perf_words branches;

	if (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		ksym_cursor_u64(in);
	branches = take_words(in, count, 3);
	if (event->has_branch_counters)
		take_words(in, count, 1);
	return branches;
}

/* A thread without that context, such as a kernel thread, has ABI 0 and no registers. */
static struct ksym_perf_words take_registers(struct ksym_cursor *in, uint64_t mask, uint64_t *abi)
{
	*abi = ksym_cursor_u64(in);
	return take_words(in, *abi ? __builtin_popcountll(mask) : 0, 1);
}

static struct ksym_bytes take_stack(struct ksym_cursor *in)
{
	struct ksym_bytes stack = take_bytes(in, ksym_cursor_u64(in));
	uint64_t filled = stack.size ? ksym_cursor_u64(in) : 0;

	stack.size = KSYM_MIN(stack.size, filled);
	return stack;
}

static uint64_t take_word_if(struct ksym_cursor *in, uint64_t present)
{
	return present ? ksym_cursor_u64(in) : 0;
}

/* It makes a cursor of its own, so that the caller's can stay in registers. */
static bool take_rare_fields(const uint8_t *data, size_t size, bool swap,
			     struct ksym_perf_sample *out)
{
	struct ksym_cursor in = ksym_cursor_make(data, size, swap);
	const struct perf_event_attr *attr = &out->event->attr;
	uint64_t type = attr->sample_type, abi;

	if (type & PERF_SAMPLE_BRANCH_STACK)
		out->branches = take_branches(&in, out->event);
	if (type & PERF_SAMPLE_REGS_USER)
		out->user_regs = take_registers(&in, attr->sample_regs_user, &out->user_regs_abi);
	if (type & PERF_SAMPLE_STACK_USER)
		out->user_stack = take_stack(&in);
	out->weight = take_word_if(&in, type & PERF_SAMPLE_WEIGHT_TYPE);
	if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
		out->ins_lat = (uint16_t)(out->weight >> 32);
		out->retire_lat = (uint16_t)(out->weight >> 48);
		out->weight = (uint32_t)out->weight;
	}
	out->data_src = take_word_if(&in, type & PERF_SAMPLE_DATA_SRC);
	take_word_if(&in, type & PERF_SAMPLE_TRANSACTION);
	if (type & PERF_SAMPLE_REGS_INTR)
		out->intr_regs = take_registers(&in, attr->sample_regs_intr, &abi);
	out->phys_addr = take_word_if(&in, type & PERF_SAMPLE_PHYS_ADDR);
	out->cgroup = take_word_if(&in, type & PERF_SAMPLE_CGROUP);
	out->data_page_size = take_word_if(&in, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	out->code_page_size = take_word_if(&in, type & PERF_SAMPLE_CODE_PAGE_SIZE);
	ksym_cursor_take(&in, take_word_if(&in, type & PERF_SAMPLE_AUX));
	return !in.failed;
}

/* Field by field: clearing the whole structure first would take longer than the rest. */
static KSYM_ALWAYS_INLINE void take_fixed_fields(const uint8_t *data,
						 const struct ksym_perf_event *event, bool swap,
						 struct ksym_perf_sample *out)
{
	const struct ksym_perf_layout at = event->layout;

	out->event = event;
	out->ip = ksym_perf_field(data, at.ip, swap);
	out->time = ksym_perf_field(data, at.time, swap);
	out->period = at.period ? ksym_load_u64(data + at.period, swap) : event->attr.sample_period;
	out->id = ksym_perf_field(data, at.id, swap);
	out->addr = ksym_perf_field(data, at.addr, swap);
	out->pid = at.tid ? (int32_t)ksym_load_u32(data + at.tid, swap) : -1;
	out->tid = at.tid ? (int32_t)ksym_load_u32(data + at.tid + 4, swap) : -1;
	out->cpu = at.cpu ? (int32_t)ksym_load_u32(data + at.cpu, swap) : -1;
	out->callchain = out->read = out->branches = out->user_regs = (struct ksym_perf_words){ 0 };
	out->intr_regs = (struct ksym_perf_words){ 0 };
	out->raw = out->user_stack = (struct ksym_bytes){ 0 };
	out->user_regs_abi = out->weight = out->data_src = out->phys_addr = out->cgroup = 0;
	out->data_page_size = out->code_page_size = out->ins_lat = out->retire_lat = 0;
}

/* From a recent perf, the raw data holds the thread, the time and the user stack of a wait. */
static bool take_off_cpu_fields(bool swap, struct ksym_perf_sample *out)
{
	struct ksym_cursor in = ksym_cursor_make(out->raw.data, out->raw.size, swap);
	uint64_t ids = ksym_cursor_u64(&in);

	/* perf's totals have the process in the low half, and its single waits the thread. */
	if (!ksym_is_time_of_total(out->time))
		ids = ids << 32 | ids >> 32;
	else
		out->cpu = -1; /* perf fills the field with 0 */
	out->pid = (int32_t)(uint32_t)ids;
	out->tid = (int32_t)(ids >> 32);
	out->period = ksym_cursor_u64(&in);
	out->callchain = take_words(&in, ksym_cursor_u64(&in), 1);
	out->cgroup = ksym_cursor_u64(&in);
	/* The chain starts with PERF_CONTEXT_USER. */
	out->ip = out->callchain.count > 1 ? ksym_perf_word(&out->callchain, 1) : 0;
	out->misc = (out->misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER;
	out->raw = (struct ksym_bytes){ 0 };
	return !in.failed;
}

static KSYM_ALWAYS_INLINE bool decode_sample(const struct ksym_perf_header *header,
					     const struct ksym_perf_record *record, bool swap,
					     struct ksym_perf_sample *out)
{
	const struct ksym_perf_event_finder finder = ksym_perf_event_finder_of(header, swap);
	const struct ksym_perf_event *event = ksym_perf_sample_event(&finder, record);
	struct ksym_cursor in;
	uint64_t type;

	if (unlikely(!event))
		return false;
	take_fixed_fields(record->data, event, swap, out);
	out->misc = record->misc;
	out->machine_pid = machine_by_id(header, out->id);

	type = event->attr.sample_type;
	in = ksym_cursor_make(record->data + event->layout.fixed_size,
			      record->size - event->layout.fixed_size, swap);
	if (unlikely(type & PERF_SAMPLE_READ))
		out->read = take_counts(&in, event->attr.read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		out->callchain = take_words(&in, ksym_cursor_u64(&in), 1);
	if (type & PERF_SAMPLE_RAW)
		out->raw = take_bytes(&in, ksym_cursor_u32(&in));
	if (in.failed ||
	    (unlikely(type & RARE_FIELDS) && !take_rare_fields(in.at, in.left, swap, out)))
		return false;
	if (unlikely((type & PERF_SAMPLE_RAW) && ksym_event_is_perfs_off_cpu(event)))
		return take_off_cpu_fields(swap, out);
	return true;
}

/* Compiled twice, so that no field costs a test of the byte order. */
bool ksym_perf_sample_decode(const struct ksym_perf_header *header,
			     const struct ksym_perf_record *record, struct ksym_perf_sample *out)
{
	return unlikely(header->swap) ? decode_sample(header, record, true, out)
				      : decode_sample(header, record, false, out);
}

static void take_thread(struct ksym_cursor *in, struct ksym_perf_sideband *out)
{
	out->pid = (int32_t)ksym_cursor_u32(in);
	out->tid = (int32_t)ksym_cursor_u32(in);
}

static void take_file_identity(struct ksym_cursor *in, struct ksym_perf_sideband *out)
{
	if (out->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t *field = ksym_cursor_take(in, 4 + KSYM_BUILD_ID_MAX);

		if (field)
			out->mmap.build_id = ksym_build_id_make(
				field + 4, KSYM_MIN(field[0], (uint8_t)KSYM_BUILD_ID_MAX));
		return;
	}
	out->mmap.major = ksym_cursor_u32(in);
	out->mmap.minor = ksym_cursor_u32(in);
	out->mmap.inode = ksym_cursor_u64(in);
	out->mmap.inode_generation = ksym_cursor_u64(in);
}

static void take_mmap(struct ksym_cursor *in, struct ksym_perf_sideband *out)
{
	out->mmap.is_mmap2 = out->type == PERF_RECORD_MMAP2;
	out->type = PERF_RECORD_MMAP;
	take_thread(in, out);
	out->mmap.start = ksym_cursor_u64(in);
	out->mmap.size = ksym_cursor_u64(in);
	out->mmap.pgoff = ksym_cursor_u64(in);
	if (out->mmap.is_mmap2) {
		take_file_identity(in, out);
		out->mmap.prot = ksym_cursor_u32(in);
		out->mmap.flags = ksym_cursor_u32(in);
	}
	out->mmap.path = ksym_cursor_string(in);
}

/* Returns whether the body names a thread. */
static bool take_body(struct ksym_cursor *in, struct ksym_perf_sideband *out)
{
	switch (out->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mmap(in, out);
		return true;
	case PERF_RECORD_COMM:
		take_thread(in, out);
		out->comm.name = ksym_cursor_string(in);
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		out->pid = (int32_t)ksym_cursor_u32(in);
		out->task.ppid = (int32_t)ksym_cursor_u32(in);
		out->tid = (int32_t)ksym_cursor_u32(in);
		out->task.ptid = (int32_t)ksym_cursor_u32(in);
		out->task.time = ksym_cursor_u64(in);
		return true;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		out->lost.id = take_word_if(in, out->type == PERF_RECORD_LOST);
		out->lost.count = ksym_cursor_u64(in);
		return false;
	case PERF_RECORD_BPF_EVENT:
		out->bpf.type = ksym_cursor_u16(in);
		out->bpf.flags = ksym_cursor_u16(in);
		out->bpf.id = ksym_cursor_u32(in);
		out->bpf.tag = ksym_cursor_u64(in);
		return false;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		out->other.pid = (int32_t)ksym_cursor_u32(in);
		out->other.tid = (int32_t)ksym_cursor_u32(in);
		return false;
	case PERF_RECORD_KSYMBOL:
		out->ksymbol.start = ksym_cursor_u64(in);
		out->ksymbol.size = ksym_cursor_u32(in);
		out->ksymbol.type = ksym_cursor_u16(in);
		out->ksymbol.flags = ksym_cursor_u16(in);
		out->ksymbol.name = ksym_cursor_string(in);
		return false;
	case PERF_RECORD_CGROUP:
		out->cgroup.id = ksym_cursor_u64(in);
		out->cgroup.path = ksym_cursor_string(in);
		return false;
	case KSYM_PERF_RECORD_CALLCHAIN_DEFERRED:
		out->deferred.cookie = ksym_cursor_u64(in);
		out->deferred.callchain = take_words(in, ksym_cursor_u64(in), 1);
		return false;
	default:
		return false;
	}
}

/* `rest` is what follows the body. Some synthesized records lack their sample_id trailer. */
static void take_trailer(const struct ksym_perf_header *header, const struct ksym_cursor *rest,
			 struct ksym_perf_sideband *out)
{
	const struct ksym_perf_event *event = header->events.at[0];
	struct ksym_perf_layout at = event->layout;
	const uint8_t *end = rest->at + rest->left;

	if (at.trailer_id && at.trailer_id <= rest->left) {
		uint64_t id = ksym_load_u64(end - at.trailer_id, rest->swap);

		if (header->events.len > 1)
			event = ksym_perf_event_by_id(header, id);
		if (event)
			at = event->layout;
		out->machine_pid = machine_by_id(header, id);
	}
	if (!at.trailer_size || at.trailer_size > rest->left)
		return;

	out->event = event;
	ksym_perf_trailer_decode(&at, end, rest->swap, out);
}

bool ksym_perf_sideband_decode(const struct ksym_perf_header *header,
			       const struct ksym_perf_record *record,
			       struct ksym_perf_sideband *out)
{
	struct ksym_cursor in = ksym_perf_record_body(record, header->swap);
	bool has_thread;

	memset(out, 0, sizeof(*out));
	out->type = record->type;
	out->misc = record->misc;
	out->id_pid = out->id_tid = out->cpu = -1;
	has_thread = take_body(&in, out);
	if (in.failed)
		return false;

	if (header->events.len && record->type < KSYM_PERF_RECORD_FIRST_USER_TYPE)
		take_trailer(header, &in, out);
	if (!has_thread) {
		out->pid = out->id_pid;
		out->tid = out->id_tid;
	}
	return true;
}
