// SPDX-License-Identifier: MIT
#include "analysis/kvm_stat.h"

#include <inttypes.h>

#include "analysis/absences.h"
#include "replay/guest_exits.h"
#include "replay/trace_fields.h"

/* In a tally's key: the exit may be a nested guest's, if its guest turns out to run one. */
#define UNMARKED (UINT64_C(1) << 63)

enum {
	LONGEST_X86_INSTRUCTION = 15
};

/* The kinds of tracepoints. The first four are in the order of enum ksym_kvm_event. */
enum {
	ENTRY = KSYM_KVM_MSR + 1,
	FAST_MMIO,   /* a write that only signals an eventfd, as virtio's notifications do */
	NESTED_EXIT, /* follows the kvm_exit of a nested guest */
};

/* The values of kvm_mmio's `type`. */
enum {
	MMIO_UNSATISFIED_READ,
	MMIO_READ,
	MMIO_WRITE,
};

/* One text under three names: in JSON, `reason` also says why a function has no name. */
enum {
	REASON = KSYM_DURATION_CELLS,
	EXIT,
	ACCESS,
	CELLS,
};

static const struct ksym_column columns[] = {
	KSYM_DURATION_COLUMNS,
	[REASON] = { "reason", "VM-EXIT", KSYM_TYPE_STRING },
	[EXIT] = { "exit", "VM-EXIT", KSYM_TYPE_STRING },
	[ACCESS] = { "access", "Access", KSYM_TYPE_STRING },
	{ "samples", "Samples", KSYM_TYPE_COUNT, KSYM_SUM, .measure = KSYM_MEASURE_SAMPLES },
	KSYM_DURATION_TOTALS,
	{ 0 },
};

struct vcpu {
	int64_t id;		 /* with --vcpu: plus 1; 0 until its first entry */
	bool is_open;		 /* its latest exit has had no entry yet */
	bool has_exited;	 /* and the filters want that exit */
	struct ksym_frame *site; /* the guest's instruction */
	uint64_t exit_time, exit_address, exit_cause;
	int32_t vmm_pid;
	bool nests;	  /* it has been seen to run a nested guest */
	bool is_unmarked; /* the recording does not say whose the latest exit is */
	bool stays_outer; /* that exit is the outer guest's, and enters no nested one */

	/* The exit, or the access within it, that is being timed. */
	bool is_timing;
	uint64_t cause; /* an exit's code; or an address, and below it a bit for a write */
	uint64_t start, traced_at;
};

static bool text_between(const char *text, const char *before, const char *after,
			 const char **start, size_t *len)
{
	const char *end;

	*start = strstr(text, before);
	end = *start ? strstr(*start += strlen(before), after) : NULL;
	*len = end ? (size_t)(end - *start) : 0;
	return *len;
}

/*
 * The recorded kernel's own `print fmt` names a reason, so that no table here can be out of date.
 * On arm64 it gives "TRAP: HSR_EC: 0x0001 (WFx), PC: ..." or "IRQ: ...".
 */
static KSYM_NOINLINE struct ksym_error *name_reason(struct ksym_analysis_run *run,
						    const struct ksym_sample *sample, uint64_t code)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf buf = { 0 };
	struct ksym_kvm_stat *kvm = run->state;
	const char *text, *start;
	size_t len;
	char *name;

	KSYM_TRY(ksym_tracepoint_print(ksym_analysis_format(run, sample)->tracepoint,
				       sample->fields.raw, NULL, &buf));
	text = ksym_buf_string(&buf);
	KSYM_TRY_ALLOC(!buf.failed);
	if (!kvm->is_arm64		      ? text_between(text, "reason ", " rip ", &start, &len)
	    : ksym_starts_with(text, "TRAP:") ? text_between(text, "(", ")", &start, &len)
					      : text_between(text, "", ":", &start, &len))
		name = ksym_arena_strndup(&run->arena, start, len);
	else
		name = ksym_arena_printf(&run->arena, "%#" PRIx32 "/%#" PRIx32, (uint32_t)code,
					 (uint32_t)(code >> 32));
	KSYM_TRY_ALLOC(name && ksym_map_put(&kvm->reasons, code, name));
	return NULL;
}

/* An exit does not say which mode the guest was in. A 32-bit kernel starts at 3 GiB. */
static enum ksym_mode guest_mode_of(uint64_t address)
{
	return address >> 63 || address >> 30 == 3 ? KSYM_MODE_GUEST_KERNEL : KSYM_MODE_GUEST_USER;
}

/* A copy of the sample, with its thread's name, and the guest's instruction as its leaf. */
static struct ksym_error *at_site(struct ksym_worker *worker, const struct ksym_sample *sample,
				  const struct vcpu *vcpu, struct ksym_sample *out)
{
	*out = *sample;
	out->leaf = vcpu->site;
	return ksym_worker_comm(worker, sample->fields.tid, &out->comm);
}

static void abandon(struct ksym_analysis_run *run, struct vcpu *vcpu)
{
	run->unpaired += vcpu->is_timing;
	vcpu->is_timing = vcpu->has_exited = vcpu->is_open = false;
}

/* NULL when memory is short. */
static inline struct vcpu *vcpu_of(struct ksym_analysis_run *run, const struct ksym_sample *sample)
{
	const struct ksym_kvm_stat *kvm = run->state;
	int32_t tid = sample->fields.tid;

	/* All threads outside the recorder's pid namespace have the tid 0. */
	if (unlikely(!tid))
		tid = ~(int32_t)ksym_trace_number(kvm->kernel_tid, sample->fields.raw);
	return ksym_analysis_thread(run, tid);
}

static KSYM_NOINLINE struct ksym_error *filter_exit(struct ksym_analysis_run *run,
						    struct ksym_worker *worker,
						    const struct ksym_sample *sample,
						    struct vcpu *vcpu)
{
	struct ksym_sample site;

	KSYM_TRY(at_site(worker, sample, vcpu, &site));
	site.fields.time = vcpu->exit_time;
	return ksym_analysis_wants(run, &site, &vcpu->has_exited);
}

/* Applies the filters to the vCPU's latest exit, and starts to time it. */
static inline struct ksym_error *select_exit(struct ksym_analysis_run *run,
					     struct ksym_worker *worker,
					     const struct ksym_sample *sample, struct vcpu *vcpu)
{
	const struct ksym_kvm_stat *kvm = run->state;

	vcpu->has_exited = true;
	if (run->is_filtered || !run->any_wanted)
		KSYM_TRY(filter_exit(run, worker, sample, vcpu));
	vcpu->is_timing = vcpu->has_exited && kvm->event == KSYM_KVM_VMEXIT;
	vcpu->cause = vcpu->exit_cause;
	return NULL;
}

static inline bool missed_events(const struct ksym_analysis_run *run,
				 const struct ksym_sample *sample, const struct vcpu *vcpu)
{
	return ksym_analysis_was_away(run, sample->fields.tid, vcpu->exit_time) ||
	       ksym_gaps_overlap(&run->gaps, KSYM_ANY_CPU, vcpu->exit_time, sample->fields.time);
}

static struct ksym_error *take_exit(struct ksym_analysis_run *run, struct ksym_worker *worker,
				    const struct ksym_sample *sample,
				    const struct ksym_analysis_format *format KSYM_UNUSED)
{
	struct ksym_kvm_stat *kvm = run->state;
	struct ksym_bytes raw = sample->fields.raw;
	uint64_t address = ksym_trace_number(kvm->address, raw);
	uint64_t cause = (ksym_trace_number(kvm->detail, raw) << 32 & ~UNMARKED) |
			 (uint32_t)ksym_trace_number(kvm->code, raw);
	uint64_t *named =
		&kvm->named_causes[(cause + (cause >> 30)) % ARRAY_SIZE(kvm->named_causes)];
	bool enters_nested = ksym_exit_enters_nested_guest(cause, kvm->is_arm64);
	struct vcpu *vcpu = vcpu_of(run, sample);

	KSYM_TRY_ALLOC(vcpu);
	abandon(run, vcpu);
	vcpu->is_unmarked =
		!kvm->marks_nested || (ksym_exit_may_be_unmarked(cause) &&
				       (!vcpu->stays_outer || missed_events(run, sample, vcpu)));
	vcpu->stays_outer = !vcpu->is_unmarked && !enters_nested;
	vcpu->nests |= enters_nested;
	vcpu->vmm_pid = sample->fields.pid;
	vcpu->is_open = true;
	vcpu->exit_address = address;
	vcpu->exit_cause = cause;
	vcpu->exit_time = vcpu->start = vcpu->traced_at = sample->fields.time;
	KSYM_TRY(ksym_worker_locate(worker, sample, guest_mode_of(address), address, false,
				    &vcpu->site));
	KSYM_TRY(select_exit(run, worker, sample, vcpu));
	if (kvm->event != KSYM_KVM_VMEXIT || likely(*named == (cause | UNMARKED)))
		return NULL;
	*named = cause | UNMARKED;
	return ksym_map_get(&kvm->reasons, cause) ? NULL : name_reason(run, sample, cause);
}

static struct ksym_error *take_nested_exit(struct ksym_analysis_run *run,
					   struct ksym_worker *worker,
					   const struct ksym_sample *sample,
					   const struct ksym_analysis_format *format KSYM_UNUSED)
{
	struct ksym_kvm_stat *kvm = run->state;
	struct vcpu *vcpu = vcpu_of(run, sample);

	KSYM_TRY_ALLOC(vcpu);
	vcpu->nests = true;
	vcpu->stays_outer = vcpu->is_unmarked = false;
	if (!vcpu->is_open)
		return NULL;
	KSYM_TRY(ksym_worker_locate_in(worker, &kvm->nested.image, vcpu->site->mode,
				       vcpu->exit_address, &vcpu->site));
	return select_exit(run, worker, sample, vcpu);
}

/* A later exit may show that the guest nests, so an unmarked exit also gets a nameless stack. */
static KSYM_NOINLINE struct ksym_error *save_stacks(struct ksym_analysis_run *run,
						    struct ksym_worker *worker,
						    const struct ksym_sample *sample,
						    const struct vcpu *vcpu,
						    struct ksym_tally_entry *entry)
{
	struct ksym_kvm_stat *kvm = run->state;
	const struct ksym_stack *nameless;
	struct ksym_sample site;

	KSYM_TRY(at_site(worker, sample, vcpu, &site));
	site.fields.event = kvm->exit_event;
	KSYM_TRY(ksym_stack_counter_save(run->counter, worker, &site, &entry->stack));
	if (!vcpu->is_unmarked || vcpu->site->mode != KSYM_MODE_GUEST_KERNEL)
		return NULL;
	KSYM_TRY(ksym_worker_locate_in(worker, &kvm->ambiguous.image, vcpu->site->mode,
				       vcpu->exit_address, &site.leaf));
	KSYM_TRY(ksym_stack_counter_save(run->counter, worker, &site, &nameless));
	KSYM_TRY_ALLOC(ksym_map_put(&kvm->nameless_stacks, (uintptr_t)entry, (void *)nameless));
	return NULL;
}

static KSYM_ALWAYS_INLINE struct ksym_error *stop_timing(struct ksym_analysis_run *run,
							 struct ksym_worker *worker,
							 const struct ksym_sample *sample,
							 struct vcpu *vcpu, uint64_t end)
{
	struct ksym_kvm_stat *kvm = run->state;
	struct ksym_tally_entry *entry;

	if (!vcpu->is_timing || (kvm->vcpu >= 0 && vcpu->id != kvm->vcpu + 1)) {
		vcpu->is_timing = false;
		return NULL;
	}
	if (end < vcpu->start || missed_events(run, sample, vcpu)) {
		abandon(run, vcpu);
		return NULL;
	}
	vcpu->is_timing = false;
	entry = ksym_tally_add(&kvm->tally, vcpu->site, vcpu,
			       (vcpu->cause & ~UNMARKED) | (vcpu->is_unmarked ? UNMARKED : 0),
			       end - vcpu->start);
	KSYM_TRY_ALLOC(entry);
	return entry->stack ? NULL : save_stacks(run, worker, sample, vcpu, entry);
}

/*
 * KVM traces a write to a port or to memory before it is emulated, and everything else, also a
 * fast write, after. So the time of all those others starts at the exit, or at the access before
 * them.
 */
static struct ksym_error *take_access(struct ksym_analysis_run *run, struct ksym_worker *worker,
				      const struct ksym_sample *sample,
				      const struct ksym_analysis_format *format)
{
	const struct ksym_trace_field *const *fields = format->fields;
	bool is_fast = format->kind == FAST_MMIO;
	enum ksym_kvm_event event = ((const struct ksym_kvm_stat *)run->state)->event;
	uint64_t type = is_fast ? MMIO_WRITE : ksym_trace_number(fields[1], sample->fields.raw);
	uint64_t now = sample->fields.time;
	bool is_write = event == KSYM_KVM_MMIO ? type == MMIO_WRITE : type != 0;
	struct vcpu *vcpu = vcpu_of(run, sample);
	uint64_t start;

	KSYM_TRY_ALLOC(vcpu);
	if ((is_fast ? KSYM_KVM_MMIO : format->kind) != event || !vcpu->has_exited ||
	    (event == KSYM_KVM_MMIO && type == MMIO_UNSATISFIED_READ))
		return NULL;
	start = is_write && !is_fast && event != KSYM_KVM_MSR ? now : vcpu->traced_at;
	KSYM_TRY(stop_timing(run, worker, sample, vcpu, start));
	vcpu->is_timing = true;
	vcpu->cause = ksym_trace_number(fields[0], sample->fields.raw) << 1 | is_write;
	vcpu->start = start;
	vcpu->traced_at = now;
	return event == KSYM_KVM_MMIO && !is_write ? stop_timing(run, worker, sample, vcpu, now)
						   : NULL;
}

/* A guest goes on at the instruction that exited or at the next, unless it changes its level. */
static bool resumes_elsewhere(const struct ksym_analysis_run *run, const struct ksym_sample *entry,
			      const struct vcpu *vcpu)
{
	const struct ksym_kvm_stat *kvm = run->state;

	return kvm->entry_address && vcpu->is_open && !vcpu->nests &&
	       ksym_trace_number(kvm->entry_address, entry->fields.raw) - vcpu->exit_address >
		       LONGEST_X86_INSTRUCTION &&
	       !missed_events(run, entry, vcpu);
}

static struct ksym_error *take_entry(struct ksym_analysis_run *run, struct ksym_worker *worker,
				     const struct ksym_sample *sample,
				     const struct ksym_analysis_format *format KSYM_UNUSED)
{
	const struct ksym_kvm_stat *kvm = run->state;
	struct vcpu *vcpu = vcpu_of(run, sample);

	KSYM_TRY_ALLOC(vcpu);
	if (unlikely(run->partial_event) && resumes_elsewhere(run, sample, vcpu))
		KSYM_TRY(ksym_absences_note_misfit(run, &sample->fields));
	if (kvm->vcpu >= 0)
		vcpu->id =
			(uint32_t)ksym_trace_number(kvm->vcpu_id, sample->fields.raw) + INT64_C(1);
	KSYM_TRY(stop_timing(run, worker, sample, vcpu, sample->fields.time));
	vcpu->has_exited = vcpu->is_open = false;
	return NULL;
}

/* A later thread may get the tid. */
static struct ksym_error *take_sideband(struct ksym_analysis_run *run,
					const struct ksym_perf_sideband *record)
{
	struct vcpu *vcpu = ksym_map_get(&run->threads, (uint32_t)record->tid);

	if (vcpu && record->type == PERF_RECORD_EXIT)
		abandon(run, vcpu);
	return NULL;
}

static struct ksym_error *add_row(struct ksym_analysis_run *run,
				  const struct ksym_tally_entry *entry)
{
	static const char *const directions[][2] = { { "R", "W" }, { "PIN", "POUT" } };
	struct ksym_kvm_stat *kvm = run->state;
	const struct vcpu *vcpu = entry->key.object;
	const struct ksym_stack *stack =
		ksym_map_get(&kvm->nesting_guests, (uint32_t)vcpu->vmm_pid)
			? ksym_map_get(&kvm->nameless_stacks, (uintptr_t)entry)
			: NULL;
	union ksym_cell cells[CELLS];
	uint64_t cause = entry->key.number & ~UNMARKED;
	bool wanted = true;
	char access[32];

	if (stack)
		KSYM_TRY(ksym_matcher_wants_code(&run->matcher, stack->leaf, &wanted));
	else
		stack = entry->stack;
	if (!wanted)
		return NULL;
	kvm->has_names |= entry->stack->leaf->name != NULL;

	snprintf(access, sizeof(access), "%#" PRIx64 ":%s", cause >> 1,
		 directions[kvm->event == KSYM_KVM_IOPORT][cause & 1]);
	cells[REASON].text = cells[EXIT].text = cells[ACCESS].text =
		kvm->event == KSYM_KVM_VMEXIT ? ksym_map_get(&kvm->reasons, cause) : access;
	ksym_tally_put_cells(entry, cells);
	return ksym_stack_counter_add_stack(run->counter, stack, entry->count, cells);
}

static struct ksym_error *add_rows(struct ksym_analysis_run *run)
{
	struct ksym_kvm_stat *kvm = run->state;
	const struct ksym_tally_entry *entry;
	struct vcpu *vcpu;

	ksym_map_for_each(vcpu, &run->threads.index) {
		abandon(run, vcpu);
		/* The guest's other vCPUs may have been in a nested guest all the time. */
		if (vcpu->nests)
			KSYM_TRY_ALLOC(
				ksym_map_put(&kvm->nesting_guests, (uint32_t)vcpu->vmm_pid, vcpu));
	}
	ksym_map_for_each(entry, &kvm->tally.index)
		KSYM_TRY(add_row(run, entry));
	return NULL;
}

static struct ksym_error *find_fields(struct ksym_analysis_run *run,
				      const struct ksym_perf_event *entry_event)
{
	struct ksym_kvm_stat *kvm = run->state;
	const struct ksym_tracepoint *exit = run->formats.at[kvm->exit_event->index].tracepoint;
	const char *path = ksym_replay_path(run->replay);

	kvm->kernel_tid = ksym_tracepoint_field_named(exit, "common_pid");
	kvm->is_arm64 = ksym_tracepoint_field_named(exit, "esr_ec");
	kvm->code = ksym_tracepoint_field_named(exit, kvm->is_arm64 ? "ret" : "exit_reason");
	kvm->detail = ksym_tracepoint_field_named(exit, kvm->is_arm64 ? "esr_ec" : "isa");
	kvm->address = ksym_tracepoint_field_named(exit, kvm->is_arm64 ? "vcpu_pc" : "guest_rip");
	kvm->vcpu_id = ksym_tracepoint_field_named(run->formats.at[entry_event->index].tracepoint,
						   "vcpu_id");
	kvm->entry_address =
		ksym_tracepoint_field_named(run->formats.at[entry_event->index].tracepoint, "rip");
	if (!kvm->code || !kvm->address)
		return ksym_error_new(
			"%s: its kvm:kvm_exit is neither that of x86 nor that of arm64", path);
	if (kvm->vcpu >= 0 && !kvm->vcpu_id)
		return ksym_error_new("%s: its kvm:kvm_entry does not number the vCPUs; use --tid",
				      path);
	return NULL;
}

static const struct ksym_analysis_tracepoint tracepoints[] = {
	[KSYM_KVM_VMEXIT] = { "kvm", "kvm_exit", .take = take_exit },
	[KSYM_KVM_MMIO] = { "kvm", "kvm_mmio", { "gpa", "type" }, take_access },
	[KSYM_KVM_IOPORT] = { "kvm", "kvm_pio", { "port", "rw" }, take_access },
	[KSYM_KVM_MSR] = { "kvm", "kvm_msr", { "ecx", "write" }, take_access },
	[ENTRY] = { "kvm", "kvm_entry", .take = take_entry },
	[FAST_MMIO] = { "kvm", "kvm_fast_mmio", { "gpa" }, take_access },
	[NESTED_EXIT] = { "kvm", "kvm_nested_vmexit", .take = take_nested_exit },
	{ 0 },
};

static struct ksym_error *find_events(struct ksym_analysis_run *run)
{
	struct ksym_kvm_stat *kvm = run->state;
	const unsigned int needed[] = { KSYM_KVM_VMEXIT, ENTRY, kvm->event };

	if (kvm->exit_event)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		if (!ksym_analysis_event(run, needed[i]))
			return ksym_error_new(
				"%s: has no kvm:%s event; 'ksym kvm stat record' records it%s",
				ksym_replay_path(run->replay), tracepoints[needed[i]].name,
				needed[i] == KSYM_KVM_IOPORT || needed[i] == KSYM_KVM_MSR
					? " on x86"
					: "");
	}
	run->ignores_kernel = true;
	kvm->marks_nested = ksym_analysis_event(run, NESTED_EXIT);
	ksym_nameless_image_init(&kvm->nested, KSYM_REASON_NO_SYMBOLS);
	ksym_nameless_image_init(&kvm->ambiguous, KSYM_REASON_AMBIGUOUS);
	kvm->exit_event = ksym_analysis_event(run, KSYM_KVM_VMEXIT);
	for (size_t i = 0; i < KSYM_MAX_ANALYSIS_TABLES; i++)
		run->requests[i].event = kvm->exit_event;
	return find_fields(run, ksym_analysis_event(run, ENTRY));
}

#if defined(__x86_64__) || defined(__i386__)
#define ARCH_EVENTS ",kvm:kvm_fast_mmio,kvm:kvm_pio,kvm:kvm_msr,kvm:kvm_nested_vmexit"
#else
#define ARCH_EVENTS ""
#endif

const struct ksym_analysis ksym_kvm_stat_analysis = {
	/*
	 * Events start and stop one by one, in this order. So an exit that has its entry also has
	 * the events in between, such as the mark of a nested guest.
	 */
	.event_sets = { { "kvm:kvm_entry,kvm:kvm_mmio" ARCH_EVENTS ",kvm:kvm_exit" } },
	.follows_workload = true,
	.tracepoints = tracepoints,
	.columns = columns,
	.aggregates = "samples,total_ns,min_ns,max_ns,mean_ns",
	.tables = {
		[KSYM_KVM_EXITS] = { "exits", "reason", "samples" },
		[KSYM_KVM_EXIT_FUNCTIONS] = { "exit-functions", "exit,dso,symbol", "samples" },
		[KSYM_KVM_ACCESSES] = { "accesses", "access", "samples" },
		[KSYM_KVM_ACCESS_FUNCTIONS] = { "access-functions", "access,dso,symbol", "samples" },
	},
	.order = KSYM_ORDER_SERIAL,
	.thread_size = sizeof(struct vcpu),
	.finds_chains = true, /* and wants none: the host's say nothing of an exit */
	.is_lazy = true,
	.pairs_events = true,
	.pairs_by_thread = true,
	.unpaired = { "exit is left out", "exits are left out" },
	.prepare = find_events,
	.sideband = take_sideband,
	.finish = add_rows,
};

void ksym_kvm_stat_free(struct ksym_kvm_stat *kvm)
{
	if (kvm->exit_event) {
		ksym_image_destroy(&kvm->nested.image);
		ksym_image_destroy(&kvm->ambiguous.image);
	}
	ksym_map_free(&kvm->nameless_stacks);
	ksym_map_free(&kvm->nesting_guests);
	ksym_map_free(&kvm->reasons);
	ksym_tally_free(&kvm->tally);
}
