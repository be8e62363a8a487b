// SPDX-License-Identifier: MIT
#include "record/attach.h"

#include <poll.h>

enum {
	MARKER_RING_PAGES = 16,
	FIRST_RUN_WAIT_MS = 100, /* for a new thread to run, and so to report a switch */
	CLEAN_ROUNDS = 2,	 /* one listing of /proc can skip threads while others exit */
	MAX_CHASE_MS = 2000,
};

static bool is_inherited(const struct ksym_events *events)
{
	ksym_vec_for_each(event, &events->list) {
		if (event->attr.inherit && !event->is_tracking)
			return true;
	}
	return false;
}

bool ksym_attach_is_needed(const struct ksym_events *events, const struct ksym_target *target)
{
	return target->whole_processes.len && is_inherited(events);
}

/* Without markers, every new thread gets events of its own. */
static void open_markers(struct ksym_attach *attach, int tid)
{
	struct perf_event_attr attr = ksym_dummy_attr();
	size_t first = attach->markers.len;
	struct ksym_event_fds added;
	struct ksym_error *err;

	attr.inherit = attr.context_switch = attr.task = attr.sample_id_all = 1;
	attr.sample_type = PERF_SAMPLE_TID;
	ksym_vec_for_each(cpu, &attach->target->online) {
		int code = attach->lacks_markers ? 0
						 : ksym_event_fds_open_one(&attach->markers,
									   attach->events->system,
									   attr, tid, *cpu, -1);

		attach->lacks_markers |= code && code != ESRCH;
	}
	added = ksym_event_fds_from(&attach->markers, first);
	err = ksym_rings_map(&attach->rings, &added, NULL,
			     (size_t)MARKER_RING_PAGES * getpagesize());
	attach->lacks_markers |= err != NULL;
	ksym_error_free(err);
}

static struct ksym_error *read_markers(struct ksym_attach *attach)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };
	struct ksym_perf_record record;

	ksym_rings_drain(&attach->rings, &records);
	ksym_records_for_each(record, &records) {
		/* The trailer ends with the thread that was running. */
		int running = (int)ksym_load_u32(record.data + record.size - 4, false);
		struct ksym_cursor body = ksym_perf_record_body(&record, false);

		if (record.type == PERF_RECORD_FORK) {
			ksym_cursor_u64(&body); /* pid, ppid */
			KSYM_TRY_ALLOC(
				ksym_numbers_add(&attach->announced, (int)ksym_cursor_u32(&body)));
		}
		KSYM_TRY_ALLOC(ksym_numbers_add(&attach->covered, running));
	}
	return NULL;
}

static struct ksym_error *open_thread(struct ksym_attach *attach, int tid, bool is_late)
{
	KSYM_AUTO(ksym_event_fds_close) struct ksym_event_fds pin = { 0 };
	struct ksym_target one = *attach->target;
	bool is_sampled = ksym_numbers_has(&attach->target->threads, tid), has_group = false;
	struct ksym_error *err;

	/*
	 * The kernel swaps the contexts of a parent and a child that has inherited all its events,
	 * and then refuses more members for a group. One event that is not inherited prevents that.
	 */
	for (size_t i = 0; i < attach->events->list.len; i++)
		has_group |= attach->events->list.at[i].leader != i;
	if (has_group)
		ksym_event_fds_open_one(&pin, attach->events->system, ksym_dummy_attr(), tid, -1,
					-1);

	one.tracked_threads = one.threads = (struct ksym_numbers){ &tid, 1 };
	one.threads.len = is_sampled;
	err = ksym_event_fds_add(attach->counters, attach->events, &one, !is_late, attach->log);
	/* The kernel takes inherited events from a set-uid program, too. */
	if (err && is_late && ksym_error_code(err) == EACCES)
		ksym_error_free(KSYM_TAKE(err));
	KSYM_TRY(err);
	if (is_sampled)
		open_markers(attach, tid);
	KSYM_TRY_ALLOC(ksym_numbers_add(&attach->covered, tid));
	return read_markers(attach);
}

/* Covers every thread that exists now. Sets `*opened` if one needed events of its own. */
static struct ksym_error *cover_threads(struct ksym_attach *attach, bool *opened)
{
	const struct ksym_numbers *threads = &attach->target->threads;
	uint64_t deadline = ksym_now_ns() + FIRST_RUN_WAIT_MS * UINT64_C(1000000);

	KSYM_TRY(ksym_target_update(attach->events->system, attach->target));
	for (bool waits = true; waits;) {
		bool may_wait = ksym_now_ns() < deadline;

		waits = false;
		KSYM_TRY(read_markers(attach));
		/* The newest first: they are the likeliest to be starting more. */
		for (size_t i = threads->len; i--;) {
			if (ksym_numbers_has(&attach->covered, threads->at[i]))
				continue;
			if (may_wait && ksym_numbers_has(&attach->announced, threads->at[i])) {
				waits = true;
				continue;
			}
			KSYM_TRY(open_thread(attach, threads->at[i], true));
			*opened = true;
		}
		if (waits)
			poll(NULL, 0, 1);
	}
	return NULL;
}

/* Once all listed threads were covered before the listing, so are all that they start. */
static struct ksym_error *chase_threads(struct ksym_attach *attach, bool *caught_up)
{
	uint64_t deadline = ksym_now_ns() + MAX_CHASE_MS * UINT64_C(1000000);
	unsigned int clean = 0, rounds = 0;

	/* Without markers, a process that keeps starting threads never has a clean round. */
	while (clean < CLEAN_ROUNDS &&
	       (attach->lacks_markers ? rounds++ < 2 * CLEAN_ROUNDS : ksym_now_ns() < deadline)) {
		bool opened = false;

		KSYM_TRY(cover_threads(attach, &opened));
		clean = opened ? 0 : clean + 1;
	}
	*caught_up = clean;
	return NULL;
}

struct ksym_error *ksym_attach_begin(struct ksym_attach *attach)
{
	const struct ksym_target *target = attach->target;
	size_t count = (target->online.len + target->offline.len) * target->tracked_threads.len;
	bool caught_up;

	attach->lacks_markers = !ksym_reserve_descriptors(count * (attach->events->list.len + 1));
	ksym_vec_for_each(tid, &target->tracked_threads)
		KSYM_TRY(open_thread(attach, *tid, false));
	attach->first_late = attach->counters->len;
	/* Before Linux 6.12, the events of :S have just lost their inheritance. */
	if (is_inherited(attach->events))
		KSYM_TRY(chase_threads(attach, &caught_up));
	return ksym_event_fds_check(attach->counters, attach->events);
}

struct ksym_error *ksym_attach_end(struct ksym_attach *attach)
{
	bool caught_up = true;

	if (is_inherited(attach->events))
		KSYM_TRY(chase_threads(attach, &caught_up));
	if (!caught_up)
		ksym_warn(
			attach->log,
			"the target starts threads faster than events can be attached to them, so some may not be sampled; use -a, or start it under ksym record");
	ksym_attach_free(attach);
	return NULL;
}

void ksym_attach_free(struct ksym_attach *attach)
{
	ksym_rings_unmap(&attach->rings);
	ksym_event_fds_close(&attach->markers);
	ksym_vec_free(&attach->covered);
	ksym_vec_free(&attach->announced);
}
