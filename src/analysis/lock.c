// SPDX-License-Identifier: MIT
/* Pairs the start of each wait for a lock with its end. */
#include "analysis/lock.h"

#include <inttypes.h>

enum event {
	BEGIN,
	END,
	LOCKDEP_ACQUIRE,
	LOCKDEP_CONTENDED,
	LOCKDEP_ACQUIRED,
	LOCKDEP_RELEASE,
};

enum field {
	TASK,
	ADDRESS,
	DETAIL, /* the flags, the result, or lockdep's name */
};

/* A mutex's waiter takes its spinlock, and a softirq, an interrupt and an NMI can each add two. */
enum {
	MOST_NESTED_WAITS = 8
};

/* Frames; a table without call chains tries these first. */
enum {
	USUAL_CALLER_DEPTH = 4
};

struct wait {
	uint64_t address, start;
	const struct ksym_stack *stack; /* NULL if the filters do not want it */
	const struct ksym_lock *lock;	/* NULL unless a table or a filter needs it */
	const struct ksym_thread_key *thread;
	int32_t cpu;
	uint8_t type, phase; /* enum ksym_lock_type: of the whole wait, and of its latest event */
	bool lacks_start;
};

struct thread {
	struct wait waits[MOST_NESTED_WAITS]; /* the innermost is the last */
	unsigned int depth;
	struct ksym_thread_key *key; /* NULL until it has a row */
};

/* One sample, decoded. */
struct event_at {
	struct ksym_analysis_run *run;
	struct ksym_worker *worker;
	const struct ksym_sample *sample;
	const struct ksym_analysis_format *format;
	int32_t tid;
	uint64_t address;
	uint64_t detail; /* contention_begin's flags, or contention_end's result */
	struct thread *thread;
};

static bool is_mutex(enum ksym_lock_type type)
{
	return type == KSYM_LOCK_MUTEX || type == KSYM_LOCK_MUTEX_SPIN;
}

/* A thread that spins stays on its CPU, so the records that other CPUs lose do not concern it. */
static inline bool spans_gap(const struct event_at *event, const struct wait *wait)
{
	const struct ksym_perf_sample *fields = &event->sample->fields;
	bool spins = wait->type >= KSYM_LOCK_SPINLOCK && wait->type <= KSYM_LOCK_RWLOCK_WRITE;

	return ksym_analysis_was_away(event->run, fields->tid, wait->start) ||
	       ksym_gaps_overlap(&event->run->gaps,
				 spins && wait->cpu == fields->cpu ? wait->cpu : KSYM_ANY_CPU,
				 wait->start, fields->time);
}

static bool wants_type(const struct ksym_locks *locks, enum ksym_lock_type type)
{
	return !locks->types || (locks->types >> type & 1);
}

/* Leaves out the waits from that depth on. */
static inline void abandon(struct ksym_analysis_run *run, struct thread *thread, unsigned int depth)
{
	while (thread->depth > depth) {
		const struct wait *wait = &thread->waits[--thread->depth];

		run->unpaired += wait->stack && wants_type(run->state, wait->type);
	}
}

static struct wait *find_wait(struct thread *thread, uint64_t address)
{
	for (unsigned int i = thread->depth; i-- > 0;) {
		if (thread->waits[i].address == address)
			return &thread->waits[i];
	}
	return NULL;
}

static bool has_function(const struct ksym_sample *sample, const char *list)
{
	for (uint32_t i = 0; i < sample->depth; i++) {
		const char *name = sample->frames[i]->name;

		ksym_for_each_word(word, len, list) {
			if (name && memmem(name, strlen(name), word, len))
				return true;
		}
	}
	return false;
}

/* Makes the leaf NULL if the filter for functions does not want the sample. */
static struct ksym_error *find_caller(const struct event_at *event, struct ksym_sample *sample)
{
	struct ksym_locks *locks = event->run->state;

	if (event->run->counts_by_leaf && !locks->functions) {
		KSYM_TRY(ksym_worker_locate_chain(event->worker, sample, USUAL_CALLER_DEPTH));
		KSYM_TRY(ksym_lock_find_caller(&locks->names, event->worker, sample));
		if (sample->leaf->address)
			return NULL;
		sample->leaf = event->sample->leaf;
	}
	KSYM_TRY(ksym_worker_locate_chain(event->worker, sample, KSYM_WHOLE_CHAIN));
	if (locks->functions && !has_function(sample, locks->functions)) {
		sample->leaf = NULL;
		return NULL;
	}
	KSYM_TRY(ksym_lock_find_caller(&locks->names, event->worker, sample));
	if (locks->max_stack)
		sample->depth = KSYM_MIN(sample->depth, locks->max_stack);
	return NULL;
}

/* A thread that exits has given up its ids. */
static inline struct ksym_error *identify(const struct event_at *event, struct ksym_thread_key *out)
{
	const struct thread *thread = event->thread;
	const struct ksym_locks *locks = event->run->state;
	const struct ksym_perf_sample *fields = &event->sample->fields;

	*out = (struct ksym_thread_key){ fields->pid, fields->tid, NULL, -1 };
	if (unlikely(out->tid == -1) && event->tid > 0 && !locks->in_pid_namespace)
		out->tid = event->tid;
	else if (unlikely(out->tid == -1) && thread->key)
		out->tid = thread->key->tid;
	return ksym_worker_comm(event->worker, out->tid, &out->comm);
}

static inline struct ksym_error *find_lock(const struct event_at *event, struct wait *wait,
					   bool *wanted)
{
	struct ksym_locks *locks = event->run->state;
	struct ksym_bytes class_name = { 0 };

	*wanted = true;
	if (!locks->needs_names)
		return NULL;
	if (locks->uses_lockdep)
		class_name =
			ksym_trace_bytes(event->format->fields[DETAIL], event->sample->fields.raw);
	KSYM_TRY(ksym_lock_find(&locks->names, event->worker, event->sample, event->address,
				class_name, &wait->lock));
	*wanted = wait->lock->is_wanted;
	return NULL;
}

/* Sets `*out` to the sample as a row has it. Applies the filters, but those for locks. */
static struct ksym_error *select_sample(const struct event_at *event,
					const struct ksym_thread_key *key, struct ksym_sample *out,
					bool *wanted)
{
	const struct ksym_locks *locks = event->run->state;

	*wanted = false;
	*out = *event->sample;
	out->fields.tid = key->tid;
	out->comm = key->comm;
	if (locks->needs_callers)
		KSYM_TRY(find_caller(event, out));
	else
		KSYM_TRY(ksym_worker_locate(event->worker, out, KSYM_MODE_KERNEL, 0, false,
					    &out->leaf));
	out->fields.event = locks->event;
	return out->leaf ? ksym_analysis_wants(event->run, out, wanted) : NULL;
}

/* Leaves `*out` NULL if the filters do not want the sample. */
static KSYM_NOINLINE struct ksym_error *save_stack(const struct event_at *event,
						   const struct ksym_thread_key *key, int32_t pid,
						   const struct ksym_stack **out)
{
	struct ksym_analysis_run *run = event->run;
	struct ksym_locks *locks = run->state;
	struct ksym_sample row;
	bool wanted;

	KSYM_TRY(select_sample(event, key, &row, &wanted));
	if (!wanted)
		return NULL;
	row.fields.pid = pid;
	KSYM_TRY(ksym_row_cache_save(&locks->cache, run, event->worker, &row, out));
	if (run->counts_by_leaf && !run->is_filtered && !locks->needs_callers)
		locks->only_stack = *out;
	return NULL;
}

/* Sets the wait's lock, and its stack and thread if it is wanted. Applies all filters but types. */
static KSYM_ALWAYS_INLINE struct ksym_error *select_wait(const struct event_at *event,
							 struct wait *wait)
{
	struct thread *thread = event->thread;
	const struct ksym_locks *locks = event->run->state;
	struct ksym_thread_key key;
	bool wanted, is_known;
	int32_t pid;

	KSYM_TRY(identify(event, &key));
	KSYM_TRY(find_lock(event, wait, &wanted));
	if (!wanted)
		return NULL;
	/* In a pid namespace, only another tid shows that the kernel's has been reused. */
	is_known = thread->key && thread->key->tid == key.tid;
	pid = key.pid == -1 && is_known ? thread->key->pid : key.pid;
	wait->stack = locks->only_stack;
	if (!wait->stack)
		KSYM_TRY(save_stack(event, &key, pid, &wait->stack));
	if (!wait->stack)
		return NULL;
	if (!is_known)
		KSYM_TRY_ALLOC(thread->key = ksym_arena_alloc(&event->run->arena, sizeof(key)));
	*thread->key = (struct ksym_thread_key){ pid, key.tid, key.comm, -1 };
	wait->thread = thread->key;
	return NULL;
}

static KSYM_ALWAYS_INLINE struct ksym_error *add_row(struct ksym_analysis_run *run,
						     const struct wait *wait, bool acquired,
						     bool contended, uint64_t waited)
{
	/* A lock has one row, whether it was read or written. perf shows spinning as "mutex". */
	static const uint8_t kinds[KSYM_LOCK_TYPES] = {
		[KSYM_LOCK_RWLOCK_WRITE] = KSYM_LOCK_RWLOCK_READ,
		[KSYM_LOCK_RWSEM_WRITE] = KSYM_LOCK_RWSEM_READ,
		[KSYM_LOCK_RT_RWLOCK_WRITE] = KSYM_LOCK_RT_RWLOCK_READ,
		[KSYM_LOCK_PER_CPU_WRITE] = KSYM_LOCK_PER_CPU_READ,
	};
	struct ksym_locks *locks = run->state;
	uint8_t access = is_mutex(wait->type) ? KSYM_LOCK_MUTEX : wait->type;
	const union ksym_cell keys[] = {
		[KSYM_LOCK_CELL_LOCK] = { .object = wait->lock },
		[KSYM_LOCK_CELL_THREAD] = { .object = wait->thread },
		[KSYM_LOCK_CELL_GROUP] = { .text = wait->lock ? wait->lock->group : NULL },
		[KSYM_LOCK_CELL_ACCESS] = { access },
		[KSYM_LOCK_CELL_KIND] = { kinds[access] ?: access },
	};
	struct ksym_cached_row *row;
	union ksym_cell *cells;

	if (!wait->stack || !wants_type(locks, wait->type))
		return NULL;
	locks->rows++;
	locks->without_caller += locks->needs_callers && !wait->stack->leaf->address;
	KSYM_TRY(ksym_row_cache_find(&locks->cache, run, wait->stack, keys, &row));
	cells = row->cells;
	if (!row->count.samples)
		cells[KSYM_LOCK_CELL_MIN].number = UINT64_MAX;
	if (contended && waited < cells[KSYM_LOCK_CELL_MIN].number)
		cells[KSYM_LOCK_CELL_MIN].number = waited;
	cells[KSYM_LOCK_CELL_MAX].number = KSYM_MAX(cells[KSYM_LOCK_CELL_MAX].number, waited);
	cells[KSYM_LOCK_CELL_ACQUIRED].number += acquired;
	cells[KSYM_LOCK_CELL_CONTENDED].number += contended;
	ksym_count_add(&row->count, (struct ksym_count){ 1, waited });
	return NULL;
}

/*
 * The waiters of an rwlock queue on a spinlock inside it, and on PREEMPT_RT the readers of an
 * rwlock or rwsem on an rt-mutex inside it. That lock follows a 4-byte count, and has events of its
 * own.
 */
static bool is_inner_queue(const struct thread *thread, uint64_t address, enum ksym_lock_type type)
{
	const struct wait *outer;
	uint64_t offset;

	if (!thread->depth)
		return false;
	outer = &thread->waits[thread->depth - 1];
	offset = address - outer->address;
	if (outer->type == KSYM_LOCK_RWLOCK_READ || outer->type == KSYM_LOCK_RWLOCK_WRITE)
		return type == KSYM_LOCK_SPINLOCK && offset == 4;
	return outer->type == KSYM_LOCK_RT_RWLOCK_READ && type == KSYM_LOCK_RT_MUTEX &&
	       (offset == 4 || offset == 8);
}

static KSYM_ALWAYS_INLINE struct ksym_error *begin_wait(const struct event_at *event,
							enum ksym_lock_type type)
{
	struct thread *thread = event->thread;
	const struct ksym_perf_sample *fields = &event->sample->fields;
	struct wait *wait = find_wait(thread, event->address);
	bool is_open = wait && !spans_gap(event, wait), is_queue;

	/* A mutex's waiter spins and sleeps in turn, with an event each time. */
	if (is_open && is_mutex(type) && is_mutex(wait->phase) && type != wait->phase) {
		wait->type = KSYM_LOCK_MUTEX;
		wait->phase = type;
		return NULL;
	}
	/* Only a reader's interrupt can wait for the same lock again. */
	if (wait && !(is_open && type == KSYM_LOCK_RWLOCK_READ))
		abandon(event->run, thread, (unsigned int)(wait - thread->waits));
	if (thread->depth == MOST_NESTED_WAITS)
		abandon(event->run, thread, 0);

	is_queue = is_inner_queue(thread, event->address, type);
	wait = &thread->waits[thread->depth++];
	*wait = (struct wait){ event->address, fields->time, .cpu = fields->cpu, type, type };
	/* The spinning that comes before a mutex's sleep was lost. */
	wait->lacks_start =
		type == KSYM_LOCK_MUTEX &&
		ksym_gaps_overlap(&event->run->gaps, fields->cpu, fields->time - 1, fields->time);
	return is_queue ? NULL : select_wait(event, wait);
}

/*
 * With CONFIG_DEBUG_LOCK_ALLOC, mutex_lock() has no fast path, and traces spinning even for a free
 * mutex. A thread has then waited for certain only if it slept, or if another took the mutex first.
 */
static KSYM_NOINLINE struct ksym_error *
check_mutex_wait(const struct event_at *event, const struct wait *wait, bool acquired, bool *waited)
{
	struct ksym_analysis_run *run = event->run;
	struct ksym_locks *locks = run->state;
	uint64_t *taken_at;

	if (unlikely(!locks->knows_config)) {
		locks->knows_config = true;
		locks->traces_all_mutexes = ksym_analysis_event(run, LOCKDEP_ACQUIRE);
		if (!locks->traces_all_mutexes)
			KSYM_TRY(ksym_lock_is_debug_kernel(event->worker, event->sample,
							   &locks->traces_all_mutexes));
	}
	if (!locks->traces_all_mutexes)
		return NULL;
	taken_at = ksym_map_get(&locks->acquisitions, wait->address);
	if (!taken_at) {
		taken_at = ksym_arena_alloc(&run->arena, sizeof(*taken_at));
		KSYM_TRY_ALLOC(taken_at &&
			       ksym_map_put(&locks->acquisitions, wait->address, taken_at));
	}
	*waited = wait->type == KSYM_LOCK_MUTEX || !acquired || *taken_at > wait->start;
	if (acquired)
		*taken_at = event->sample->fields.time;
	locks->unproven += !*waited && wait->stack && wants_type(locks, wait->type);
	return NULL;
}

static KSYM_NOINLINE struct ksym_error *count_lone_end(const struct event_at *event)
{
	struct ksym_thread_key key;
	struct ksym_sample row;
	bool wanted;

	KSYM_TRY(identify(event, &key));
	KSYM_TRY(find_lock(event, &(struct wait){ 0 }, &wanted));
	if (wanted)
		KSYM_TRY(select_sample(event, &key, &row, &wanted));
	event->run->unpaired += wanted;
	return NULL;
}

static KSYM_ALWAYS_INLINE struct ksym_error *end_wait(const struct event_at *event, bool acquired)
{
	struct thread *thread = event->thread;
	struct ksym_analysis_run *run = event->run;
	const struct ksym_locks *locks = run->state;
	struct wait *wait = find_wait(thread, event->address);
	uint64_t time = event->sample->fields.time;
	unsigned int depth;
	bool waited = true;

	/* Lockdep's events also come without a wait. */
	if (!wait)
		return event->format->kind == END ? count_lone_end(event) : NULL;
	depth = (unsigned int)(wait - thread->waits);
	if (wait->lacks_start || time < wait->start || spans_gap(event, wait)) {
		abandon(run, thread, depth);
		return NULL;
	}
	abandon(run, thread, depth + 1);
	thread->depth = depth;
	if (is_mutex(wait->type) && (!locks->knows_config || locks->traces_all_mutexes))
		KSYM_TRY(check_mutex_wait(event, wait, acquired, &waited));
	if (!waited && run->analysis != &ksym_lock_report_analysis)
		return NULL;
	return add_row(run, wait, acquired, waited, waited ? time - wait->start : 0);
}

/* Leaves the `thread` NULL when memory is short. */
static KSYM_ALWAYS_INLINE struct event_at decode(struct ksym_analysis_run *run,
						 struct ksym_worker *worker,
						 const struct ksym_sample *sample,
						 const struct ksym_analysis_format *format)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	int32_t tid = (int32_t)ksym_trace_number(format->fields[TASK], fields->raw) ?: fields->tid;
	struct ksym_locks *locks = run->state;

	if (unlikely(fields->tid != tid) && fields->tid != -1)
		locks->in_pid_namespace = true;
	/* The idle tasks of all CPUs have the tid 0. */
	return (struct event_at){
		run,
		worker,
		sample,
		format,
		tid,
		ksym_trace_number(format->fields[ADDRESS], fields->raw),
		ksym_trace_number(format->fields[DETAIL], fields->raw),
		ksym_analysis_thread(run, likely(tid > 0) ? tid : ~(fields->cpu & INT32_MAX)),
	};
}

static struct ksym_error *take_begin(struct ksym_analysis_run *run, struct ksym_worker *worker,
				     const struct ksym_sample *sample,
				     const struct ksym_analysis_format *format)
{
	const struct event_at event = decode(run, worker, sample, format);

	KSYM_TRY_ALLOC(event.thread);
	return begin_wait(&event, format->kind == BEGIN ? ksym_lock_type_of(event.detail)
							: KSYM_LOCK_UNKNOWN);
}

static struct ksym_error *take_end(struct ksym_analysis_run *run, struct ksym_worker *worker,
				   const struct ksym_sample *sample,
				   const struct ksym_analysis_format *format)
{
	const struct event_at event = decode(run, worker, sample, format);

	KSYM_TRY_ALLOC(event.thread);
	return end_wait(&event, format->kind == END && !event.detail);
}

static struct ksym_error *take_acquisition(struct ksym_analysis_run *run,
					   struct ksym_worker *worker,
					   const struct ksym_sample *sample,
					   const struct ksym_analysis_format *format)
{
	const struct event_at event = decode(run, worker, sample, format);
	struct wait none = { 0 };

	KSYM_TRY_ALLOC(event.thread);
	if (run->analysis != &ksym_lock_report_analysis)
		return NULL;
	KSYM_TRY(select_wait(&event, &none));
	return add_row(run, &none, true, false, 0);
}

static const struct ksym_analysis_tracepoint tracepoints[] = {
	[BEGIN] = { "lock",
		    "contention_begin",
		    { "common_pid", "lock_addr", "flags" },
		    take_begin },
	[END] = { "lock", "contention_end", { "common_pid", "lock_addr", "ret" }, take_end },
	[LOCKDEP_ACQUIRE] = { "lock",
			      "lock_acquire",
			      { "common_pid", "lockdep_addr", "name" },
			      take_acquisition },
	[LOCKDEP_CONTENDED] = { "lock",
				"lock_contended",
				{ "common_pid", "lockdep_addr", "name" },
				take_begin },
	[LOCKDEP_ACQUIRED] = { "lock",
			       "lock_acquired",
			       { "common_pid", "lockdep_addr" },
			       take_end },
	/* A wait that a signal ends has a release in place of lock_acquired. */
	[LOCKDEP_RELEASE] = { "lock", "lock_release", { "common_pid", "lockdep_addr" }, take_end },
	{ 0 },
};

/* A new thread may have the tid of an earlier one. */
static struct ksym_error *take_sideband(struct ksym_analysis_run *run,
					const struct ksym_perf_sideband *record)
{
	struct thread *thread = ksym_map_get(&run->threads, (uint32_t)record->tid);

	if (thread && record->type == PERF_RECORD_FORK &&
	    !((struct ksym_locks *)run->state)->in_pid_namespace) {
		abandon(run, thread, 0);
		thread->key = NULL;
	}
	return NULL;
}

static struct ksym_error *finish(struct ksym_analysis_run *run)
{
	struct ksym_locks *locks = run->state;
	struct thread *thread;

	ksym_map_for_each(thread, &run->threads.index)
		abandon(run, thread, 0);
	run->any_wanted = locks->rows || locks->unproven;
	if (locks->unproven)
		ksym_warn(
			ksym_replay_symbol_opts(run->replay)->log,
			"%s: its kernel has CONFIG_DEBUG_LOCK_ALLOC and traces every mutex_lock(); "
			"%" PRIu64 " that show no sign of a wait do not count as contended",
			ksym_replay_path(run->replay), locks->unproven);
	if (locks->without_caller)
		ksym_warn(ksym_replay_symbol_opts(run->replay)->log,
			  "%s: %" PRIu64 " of %" PRIu64
			  " callers are unknown, as the call chain is missing or ends in "
			  "the locking code; 'ksym lock record' records whole chains",
			  ksym_replay_path(run->replay), locks->without_caller, locks->rows);
	return ksym_row_cache_flush(&locks->cache, run);
}

static bool wants_table(const struct ksym_analysis_run *run, enum ksym_lock_table table)
{
	return run->requests[table].wanted;
}

static struct ksym_error *choose_events(struct ksym_analysis_run *run)
{
	bool is_report = run->analysis == &ksym_lock_report_analysis;
	bool has_contention = ksym_analysis_event(run, BEGIN) && ksym_analysis_event(run, END);
	bool has_lockdep = ksym_analysis_event(run, LOCKDEP_CONTENDED) &&
			   ksym_analysis_event(run, LOCKDEP_ACQUIRED) &&
			   (!is_report || ksym_analysis_event(run, LOCKDEP_ACQUIRE));
	struct ksym_locks *locks = run->state;

	if (!has_contention && !has_lockdep)
		return ksym_error_new(
			"%s: needs the events lock:contention_begin and lock:contention_end; 'ksym lock record' records them",
			ksym_replay_path(run->replay));
	locks->uses_lockdep = has_lockdep && (is_report || !has_contention);
	locks->event = ksym_analysis_event(run, locks->uses_lockdep ? LOCKDEP_CONTENDED : BEGIN);
	if (locks->uses_lockdep && locks->types)
		return ksym_error_new(
			"%s: lockdep's events have no types of lock, so -Y cannot be used",
			ksym_replay_path(run->replay));
	/* The names of lockdep's classes may start with & too. */
	if (!locks->uses_lockdep && locks->names.wanted && strchr(locks->names.wanted, '&'))
		return ksym_error_new(
			"-L: a recording does not tell which slab cache holds a lock");
	for (size_t i = 0; i < KSYM_MAX_ANALYSIS_TABLES; i++)
		run->requests[i].event = run->analysis->tables[i].name ? locks->event : NULL;

	locks->needs_names = locks->names.wanted || wants_table(run, KSYM_LOCK_BY_LOCK) ||
			     (is_report && wants_table(run, KSYM_LOCK_BY_GROUP));
	locks->needs_callers |= locks->functions || run->browsable ||
				wants_table(run, KSYM_LOCK_BY_CALLER) ||
				(!is_report && wants_table(run, KSYM_LOCK_BY_STACK));
	return NULL;
}

/* A recording may have both kinds of events, and only one is read. */
static struct ksym_error *find_events(struct ksym_analysis_run *run)
{
	const struct ksym_locks *locks = run->state;

	if (!locks->event)
		KSYM_TRY(choose_events(run));
	ksym_vec_for_each(format, &run->formats) {
		if (locks->uses_lockdep != (format->kind >= LOCKDEP_ACQUIRE))
			format->take = NULL;
	}
	return NULL;
}

#define COMMON_MEMBERS                                                                        \
	.tracepoints = tracepoints, .columns = ksym_lock_columns, .order = KSYM_ORDER_SERIAL, \
	.thread_size = sizeof(struct thread), .finds_chains = true, .is_lazy = true,          \
	.pairs_events = true, .pairs_by_thread = true, .prepare = find_events,                \
	.sideband = take_sideband, .finish = finish

const struct ksym_analysis ksym_lock_contention_analysis = {
	.event_sets = {
		{ "lock:contention_begin,lock:contention_end", .needs_chains = true },
		{ "lock:lock_acquire,lock:lock_contended,lock:lock_acquired,lock:lock_release" },
	},
	.starts_in_reverse = true,
	.follows_workload = true,
	.aggregates = "contended,wait_total_ns,wait_max_ns,wait_min_ns,avg_wait_ns",
	.tables = {
		[KSYM_LOCK_BY_CALLER] = { "caller", "type,caller", "wait_total_ns" },
		[KSYM_LOCK_BY_LOCK] = { "lock", "kind,lock", "wait_total_ns" },
		[KSYM_LOCK_BY_THREAD] = { "thread", "thread", "wait_total_ns" },
		[KSYM_LOCK_BY_STACK] = { "stack", "type,caller,stack", "wait_total_ns" },
	},
	COMMON_MEMBERS,
};

const struct ksym_analysis ksym_lock_report_analysis = {
	.aggregates = "acquired,contended,avg_wait_ns,wait_total_ns,wait_max_ns,wait_min_ns",
	.tables = {
		[KSYM_LOCK_BY_LOCK] = { "lock", "lock", "acquired" },
		[KSYM_LOCK_BY_THREAD] = { "thread", "thread", "acquired" },
		[KSYM_LOCK_BY_GROUP] = { "class", "name", "acquired" },
	},
	COMMON_MEMBERS,
};

void ksym_locks_free(struct ksym_locks *locks)
{
	ksym_lock_names_free(&locks->names);
	ksym_map_free(&locks->acquisitions);
	ksym_row_cache_free(&locks->cache);
}
