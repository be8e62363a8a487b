// SPDX-License-Identifier: MIT
#include "replay/kernel_samples.h"
#include "replay/guest_exits.h"

#include <elf.h>

#include "replay/internal.h"

enum {
	MAX_DEPTH = 64,
	/* Live output is delayed by at most this, once. */
	HOLD_SECONDS = 2,
	/* The tests are repeated whenever a pipe has given this many times the samples. */
	RETEST_FACTOR = 4,
};

static enum ksym_sample_trigger trigger_of(const struct perf_event_attr *attr)
{
	uint32_t config = (uint32_t)attr->config; /* a hybrid CPU's PMU is in the upper half */

	if (attr->type == PERF_TYPE_SOFTWARE &&
	    (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK))
		return KSYM_TRIGGER_TIMER;
	if (attr->type == PERF_TYPE_HARDWARE &&
	    (config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_REF_CPU_CYCLES ||
	     config == PERF_COUNT_HW_INSTRUCTIONS))
		return KSYM_TRIGGER_CYCLES;
	return KSYM_TRIGGER_OTHER;
}

static bool is_kernel_sample(const struct ksym_perf_record *record)
{
	enum ksym_mode mode = ksym_mode_of(record->misc);

	return record->type == PERF_RECORD_SAMPLE &&
	       (mode == KSYM_MODE_KERNEL || mode == KSYM_MODE_GUEST_KERNEL);
}

/* simpleperf moves each return address back into its call. */
static uint64_t distance_moved_back(const struct ksym_perf_header *header)
{
	uint16_t machine;

	if (!header->simpleperf.is_recorder)
		return 0;
	machine = ksym_arch_from_uname(header->machine)->elf_machine;
	return machine == EM_ARM || machine == EM_AARCH64 ? 2 : 1;
}

struct ksym_error *ksym_kernel_samples_add_record(struct ksym_kernel_samples *samples,
						  const struct ksym_perf_header *header,
						  const struct ksym_perf_record *record,
						  uint64_t time)
{
	enum ksym_mode mode = ksym_mode_of(record->misc);
	uint64_t moved_back = distance_moved_back(header);
	const struct ksym_perf_words *chain;
	struct ksym_kernel_sample sample;
	struct ksym_perf_sample fields;
	uint64_t callers[MAX_DEPTH];

	if (!is_kernel_sample(record) || !ksym_perf_sample_decode(header, record, &fields))
		return NULL;
	sample = (struct ksym_kernel_sample){
		.vmm_pid = fields.machine_pid
				   ?: mode == KSYM_MODE_KERNEL ? KSYM_HOST
							       : KSYM_MAX(fields.pid, 0),
		.time = fields.time ?: time,
		.ip = fields.ip,
		.trigger = trigger_of(&fields.event->attr),
		.callers = callers,
	};

	/* The chain is a context marker, the sampled address, and its callers up to the next
	 * marker. */
	chain = &fields.callchain;
	if (mode == KSYM_MODE_KERNEL && chain->count &&
	    ksym_perf_word(chain, 0) == PERF_CONTEXT_KERNEL)
		for (uint32_t i = 2; i < chain->count && sample.depth < MAX_DEPTH &&
				     ksym_perf_word(chain, i) < PERF_CONTEXT_MAX;
		     i++)
			callers[sample.depth++] = ksym_perf_word(chain, i) + moved_back;
	return ksym_kernel_samples_add(samples, &sample);
}

static bool is_guest_exit(const struct ksym_perf_event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT && ksym_streq(event->name, "kvm:kvm_exit");
}

static bool has_guest_exits(const struct ksym_perf_header *header)
{
	ksym_vec_for_each(event, &header->events) {
		if (is_guest_exit(*event))
			return true;
	}
	return false;
}

static bool is_nested_exit(const struct ksym_perf_event *event)
{
	return ksym_streq(event->name, "kvm:kvm_nested_vmexit");
}

static bool marks_nested_exits(const struct ksym_perf_header *header)
{
	ksym_vec_for_each(event, &header->events) {
		if (is_nested_exit(*event))
			return true;
	}
	return false;
}

/* An exit is held until the vCPU's next, as a record in between may mark it as a nested guest's. */
struct vcpu {
	struct ksym_kernel_sample held;
	bool nests;
};

static uint64_t exit_field(const struct ksym_tracepoint *tracepoint, struct ksym_bytes raw,
			   const char *on_x86, const char *on_arm64)
{
	return ksym_trace_number(ksym_tracepoint_field_named(tracepoint, on_x86)
					 ?: ksym_tracepoint_field_named(tracepoint, on_arm64),
				 raw);
}

/* The instruction at which a guest exits tests its symbols as a sample of the guest would. */
static struct ksym_error *add_guest_exit(struct ksym_replay *replay,
					 const struct ksym_perf_record *record, uint64_t time)
{
	struct ksym_tracepoint *tracepoint;
	struct ksym_perf_sample fields;
	struct vcpu *vcpu;
	uint64_t cause;

	if (!is_kernel_sample(record) ||
	    !ksym_perf_sample_decode(replay->header, record, &fields) ||
	    !(is_guest_exit(fields.event) || is_nested_exit(fields.event)))
		return NULL;
	vcpu = ksym_map_get(&replay->vcpus, (uint32_t)fields.tid);
	if (!vcpu) {
		vcpu = ksym_arena_alloc(&replay->vcpu_arena, sizeof(*vcpu));
		KSYM_TRY_ALLOC(vcpu && ksym_map_put(&replay->vcpus, (uint32_t)fields.tid, vcpu));
	}
	if (is_nested_exit(fields.event)) {
		*vcpu = (struct vcpu){ .nests = true };
		return NULL;
	}
	KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(replay), fields.event, &tracepoint));
	if (!tracepoint)
		return NULL;
	/* A lower address may be that of a program. */
	if (vcpu->held.ip >> 63)
		KSYM_TRY(ksym_kernel_samples_add(replay->timeline.machines.facts.samples,
						 &vcpu->held));
	cause = exit_field(tracepoint, fields.raw, "isa", "esr_ec") << 32 |
		(uint32_t)exit_field(tracepoint, fields.raw, "exit_reason", "ret");
	vcpu->held = (struct ksym_kernel_sample){
		.vmm_pid = KSYM_MAX(fields.pid, 0),
		.time = fields.time ?: time,
		.ip = exit_field(tracepoint, fields.raw, "guest_rip", "vcpu_pc"),
		.trigger = KSYM_TRIGGER_OTHER,
	};
	if (vcpu->nests &&
	    (ksym_exit_may_be_unmarked(cause) || !marks_nested_exits(replay->header)))
		vcpu->held.ip = 0;
	vcpu->nests |= ksym_exit_enters_nested_guest(
		cause, ksym_tracepoint_field_named(tracepoint, "esr_ec"));
	return NULL;
}

/* A guest's kernel is made only when its first sample is located, which is too late to ask. */
static bool may_test_guests(const struct ksym_replay *replay)
{
	const struct ksym_symbol_opts *opts = replay->symbol_opts;

	return ksym_names_guest_file(opts) || replay->timeline.machines.shared_records.len;
}

/* Any other error is dropped here, since it recurs when the kernel is needed. */
static struct ksym_error *ask_host(struct ksym_machines *machines, bool *wanted)
{
	struct ksym_machine *host;
	struct ksym_error *err = ksym_machines_get(machines, KSYM_HOST, &host);

	*wanted = err && ksym_error_code(err) == EAGAIN;
	return ksym_error_only_nomem(err);
}

static struct ksym_error *add_chunk(struct ksym_replay *replay, const struct ksym_chunk_plan *plan,
				    bool all)
{
	struct ksym_kernel_samples *samples = replay->timeline.machines.facts.samples;
	KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
	bool adds_exits = may_test_guests(replay) && has_guest_exits(replay->header);
	struct ksym_perf_record record;

	KSYM_TRY(ksym_perf_reader_next(replay->reader, plan->stream, &chunk));
	for (size_t at = 0; at < chunk.size && (all || !ksym_kernel_samples_suffice(samples));
	     at += record.size) {
		record = ksym_perf_record_at(chunk.data + at, replay->header->swap);
		if (!ksym_record_fits(&record, chunk.size - at))
			return ksym_replay_changed(replay);
		KSYM_TRY(ksym_kernel_samples_add_record(samples, replay->header, &record,
							plan->position + at));
		if (adds_exits)
			KSYM_TRY(add_guest_exit(replay, &record, plan->position + at));
	}
	return NULL;
}

static struct ksym_error *read_samples(struct ksym_replay *replay, bool all)
{
	struct ksym_kernel_samples *samples = replay->timeline.machines.facts.samples;

	ksym_machines_wait(&replay->timeline.machines);
	KSYM_TRY(ksym_perf_reader_rewind(replay->reader));
	ksym_vec_for_each(plan, &replay->plan.chunks)
		if (all || !ksym_kernel_samples_suffice(samples))
			KSYM_TRY(add_chunk(replay, plan, all));
	return ksym_kernel_samples_finish(samples);
}

struct ksym_error *ksym_collect_kernel_samples(struct ksym_replay *replay)
{
	struct ksym_machines *machines = &replay->timeline.machines;
	bool wanted = replay->plan.has_kernel_samples;

	if ((replay->plan.has_guest_samples || has_guest_exits(replay->header)) &&
	    may_test_guests(replay))
		KSYM_TRY(read_samples(replay, true));
	/* The host's kernel may ask for some samples, and then for all. */
	for (int round = 0; wanted && round < KSYM_SAMPLES_ALL; round++) {
		KSYM_TRY(ask_host(machines, &wanted));
		if (wanted)
			KSYM_TRY(read_samples(replay, false));
	}
	return NULL;
}

struct ksym_error *ksym_pipe_samples_add(struct ksym_replay *replay, struct ksym_pipe_samples *pipe,
					 const struct ksym_perf_record *record, uint64_t sort_time)
{
	if (pipe->state == KSYM_PIPE_DONE || !is_kernel_sample(record))
		return NULL;
	pipe->earliest = pipe->added++ ? KSYM_MIN(pipe->earliest, sort_time) : sort_time;
	if (may_test_guests(replay))
		KSYM_TRY(add_guest_exit(replay, record, sort_time));
	return ksym_kernel_samples_add_record(replay->timeline.machines.facts.samples,
					      replay->header, record, sort_time);
}

static struct ksym_error *retest(struct ksym_machines *machines)
{
	struct ksym_kernel *kernel;

	for (size_t i = 0; i <= machines->guest_pids.len; i++) {
		KSYM_TRY(ksym_machines_modify(
			machines, i ? machines->guest_pids.at[i - 1] : KSYM_HOST, &kernel));
		ksym_kernel_retest(kernel);
	}
	return NULL;
}

struct ksym_error *ksym_pipe_samples_update(struct ksym_replay *replay,
					    struct ksym_pipe_samples *pipe, uint64_t up_to,
					    bool can_hold)
{
	struct ksym_machines *machines = &replay->timeline.machines;
	struct ksym_kernel_samples *samples = machines->facts.samples;
	bool wanted, suffice;

	if (pipe->state == KSYM_PIPE_UNASKED && pipe->added && pipe->earliest <= up_to) {
		struct ksym_kernel *host;
		struct ksym_error *err;

		KSYM_TRY(retest(machines));
		ksym_kernel_samples_offer(samples, true);
		err = ask_host(machines, &wanted);
		ksym_kernel_samples_offer(samples, false);
		KSYM_TRY(err);
		KSYM_TRY(ksym_machines_modify(machines, KSYM_HOST, &host));
		if (ksym_kernel_awaits_signs(host)) {
			ksym_kernel_samples_want_all(samples);
			wanted = true;
		}
		pipe->state =
			wanted || may_test_guests(replay) ? KSYM_PIPE_HOLDING : KSYM_PIPE_DONE;
		pipe->deadline = ksym_now_ns() + HOLD_SECONDS * KSYM_NSEC_PER_SEC;
	}

	suffice = ksym_kernel_samples_suffice(samples);
	if (pipe->state == KSYM_PIPE_HOLDING
		    ? can_hold && !suffice
		    : pipe->state != KSYM_PIPE_ADDING || pipe->added < pipe->next_test)
		return NULL;
	pipe->state = suffice && !may_test_guests(replay) ? KSYM_PIPE_DONE : KSYM_PIPE_ADDING;
	pipe->next_test = pipe->added * RETEST_FACTOR;
	ksym_kernel_samples_set_partial(samples, up_to != UINT64_MAX);
	KSYM_TRY(ksym_kernel_samples_finish(samples));
	return retest(machines);
}
