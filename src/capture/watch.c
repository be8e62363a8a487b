// SPDX-License-Identifier: MIT
#include "capture/watch.h"

#include <poll.h>
#include <sys/resource.h>

#include "capture/prologue.h"
#include "capture/watch_events.h"
#include "symbols/modules.h"

/* How often the list of modules is read. Even tracepoints miss a CPU that has come online. */
enum {
	LIST_MS_ALONE = 50,
	LIST_MS_WITH_TRACEPOINTS = 1000,
};

struct known_module {
	uint64_t address; /* 0: not yet seen in the list */
	char name[64];
};

struct ksym_watch {
	struct ksym_notes *notes;
	const struct ksym_perf_header *header;
	int bell, own_bell;
	struct ksym_thread thread;

	/* The thread's own. */
	struct ksym_module_watch *reader;
	KSYM_VEC(struct known_module) known;
	struct ksym_seen_modules seen;
	uint64_t listed_at; /* by ksym_now_ns() */

	pthread_mutex_t lock;
	struct ksym_watch_events events;
	struct ksym_module_events queue;
	struct ksym_buf ready;
	bool is_busy, has_listed, stopping;
};

static bool has_module_list(const struct ksym_system *system)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s/modules", system->procfs);

	return path && access(path, R_OK) == 0;
}

struct ksym_error *ksym_watch_new(const struct ksym_system *system,
				  const struct ksym_sampling *sampling, bool symbols,
				  struct ksym_notes *notes, struct ksym_watch **out)
{
	struct ksym_watch *watch = *out = malloc(sizeof(*watch));

	KSYM_TRY_ALLOC(watch);
	*watch = (struct ksym_watch){ .notes = notes,
				      .own_bell = -1,
				      .listed_at = ksym_now_ns(),
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .events = { system, sampling } };
	KSYM_TRY(ksym_bell_new(&watch->own_bell));
	return ksym_watch_events_open(&watch->events, has_module_list(system), symbols);
}

bool ksym_watch_has_symbols(const struct ksym_watch *watch)
{
	return watch->events.has_symbols;
}

static void lock_and_read(struct ksym_watch *watch)
{
	pthread_mutex_lock(&watch->lock);
	ksym_watch_events_read(&watch->events, &watch->queue, watch->header, &watch->ready);
}

static struct known_module *find_known(const struct ksym_watch *watch, const char *name)
{
	ksym_vec_for_each(module, &watch->known) {
		if (ksym_streq(module->name, name))
			return module;
	}
	return NULL;
}

static struct ksym_error *set_known(struct ksym_watch *watch, const char *name, uint64_t address,
				    bool is_loaded)
{
	struct known_module *old = find_known(watch, name), module = { address };

	if (old)
		*old = watch->known.at[--watch->known.len];
	snprintf(module.name, sizeof(module.name), "%s", name);
	KSYM_TRY_ALLOC(!is_loaded || ksym_vec_push(&watch->known, module));
	return NULL;
}

/* Whether the queue holds a later load of the same name, or a later unload. */
static bool is_followed(struct ksym_watch *watch, const struct ksym_module_event *event,
			bool by_load)
{
	bool found = false;

	lock_and_read(watch);
	ksym_vec_for_each(later, &watch->queue)
		found |= later->is_load == by_load && ksym_streq(later->name, event->name);
	pthread_mutex_unlock(&watch->lock);
	return found;
}

/* What is read under a module's name must not be a successor's. */
static struct ksym_error *take_load(struct ksym_watch *watch, const struct ksym_module_event *event,
				    struct ksym_snapshot **out)
{
	if (!is_followed(watch, event, false)) {
		KSYM_TRY(ksym_snapshot_take_load(watch->reader, event->name, event->time, out));
		if (!is_followed(watch, event, true))
			return NULL;
		ksym_snapshot_free(KSYM_TAKE(*out));
	}
	return ksym_snapshot_take_load(NULL, event->name, event->time, out);
}

/* A module may be short-lived, so reading it goes before other work, if this user may ask that. */
static struct ksym_error *take_load_urgently(struct ksym_watch *watch,
					     const struct ksym_module_event *event,
					     struct ksym_snapshot **out)
{
	id_t thread = (id_t)gettid();
	int usual = getpriority(PRIO_PROCESS, thread);
	struct ksym_error *err;

	setpriority(PRIO_PROCESS, thread, PRIO_MIN);
	err = take_load(watch, event, out);
	setpriority(PRIO_PROCESS, thread, usual);
	return err;
}

static struct ksym_error *add_piece(struct ksym_watch *watch, const struct ksym_module_event *event)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *snapshot = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };

	KSYM_TRY(event->is_load ? take_load_urgently(watch, event, &snapshot)
				: ksym_snapshot_take_unload(event->name, event->time, &snapshot));
	KSYM_TRY(ksym_snapshot_put(snapshot, -1, &records));

	pthread_mutex_lock(&watch->lock);
	ksym_buf_put(&watch->ready, records.data, records.len);
	pthread_mutex_unlock(&watch->lock);
	KSYM_TRY(ksym_seen_modules_add(&watch->seen, snapshot, 0));
	return set_known(watch, event->name, event->address, event->is_load);
}

static void note_failure(const struct ksym_watch *watch, struct ksym_error *err)
{
	if (err)
		ksym_warn(watch->notes, "a change of modules is missing from the recording: %s",
			  ksym_error_message(err));
	ksym_error_free(err);
}

/* False if the queue was empty. */
static bool serve_one(struct ksym_watch *watch)
{
	struct ksym_module_event event;
	bool found;

	lock_and_read(watch);
	found = watch->is_busy = watch->queue.len;
	if (found) {
		event = watch->queue.at[0];
		memmove(watch->queue.at, watch->queue.at + 1, --watch->queue.len * sizeof(event));
	}
	pthread_mutex_unlock(&watch->lock);

	if (found) {
		note_failure(watch, add_piece(watch, &event));
		ksym_bell_ring(watch->bell);
	}
	return found;
}

static struct ksym_error *read_list(const struct ksym_watch *watch, struct ksym_modules *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };

	KSYM_TRY(ksym_proc_load(watch->events.system, "modules", &text));
	return text.size ? ksym_modules_parse(text.data, text.size, "/proc/modules", out) : NULL;
}

static bool is_listed(const struct ksym_modules *list, struct known_module *module)
{
	ksym_vec_for_each(entry, &list->entries) {
		if (!ksym_streq(entry->name, module->name))
			continue;
		if (!module->address)
			module->address = entry->address;
		return module->address == entry->address;
	}
	return false;
}

static bool add_change(struct ksym_module_events *changes, const char *name, uint64_t address,
		       bool is_load)
{
	struct ksym_module_event event = { .address = address, .is_load = is_load };

	snprintf(event.name, sizeof(event.name), "%s", name);
	return ksym_vec_push(changes, event);
}

static struct ksym_error *find_changes(struct ksym_watch *watch, const struct ksym_modules *list,
				       struct ksym_module_events *changes)
{
	ksym_vec_for_each(module, &watch->known) {
		if (!is_listed(list, module))
			KSYM_TRY_ALLOC(add_change(changes, module->name, 0, false));
	}
	ksym_vec_for_each(entry, &list->entries) {
		const struct known_module *module = find_known(watch, entry->name);

		/* A module is listed before its sections are in sysfs and its tracepoint fires. */
		if (entry->state == KSYM_MODULE_LIVE &&
		    (!module || module->address != entry->address))
			KSYM_TRY_ALLOC(add_change(changes, entry->name, entry->address, true));
	}
	return NULL;
}

/*
 * Queues the changes that no tracepoint has told of. An unload is dated as early as it can have
 * been, and a load as late, so that no sample gets the name of code that was not there.
 */
static struct ksym_error *compare_with_list(struct ksym_watch *watch)
{
	KSYM_AUTO(ksym_modules_free) struct ksym_modules list = { 0 };
	KSYM_AUTO(ksym_vec_free) struct ksym_module_events changes = { 0 };
	uint64_t previous = watch->listed_at, now = 0, age;

	watch->listed_at = ksym_now_ns();
	KSYM_TRY(read_list(watch, &list));
	KSYM_TRY(find_changes(watch, &list, &changes));
	if (changes.len)
		KSYM_TRY(ksym_watch_events_now(&watch->events, &now));
	age = ksym_now_ns() - previous;
	ksym_vec_for_each(change, &changes)
		change->time = change->is_load ? now : now - KSYM_MIN(age, now);

	lock_and_read(watch);
	if (!watch->queue.len) {
		ksym_vec_free(&watch->queue);
		watch->queue = changes;
		changes = (struct ksym_module_events){ 0 };
	}
	watch->has_listed = true;
	pthread_mutex_unlock(&watch->lock);
	return NULL;
}

static bool is_stopping(struct ksym_watch *watch)
{
	bool stopping;

	pthread_mutex_lock(&watch->lock);
	stopping = watch->stopping;
	pthread_mutex_unlock(&watch->lock);
	return stopping;
}

static void serve_all(struct ksym_watch *watch)
{
	while (serve_one(watch))
		continue;
}

static void *run_watch(void *context)
{
	struct ksym_watch *watch = context;
	int period = watch->events.has_modules ? LIST_MS_WITH_TRACEPOINTS : LIST_MS_ALONE;
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct pollfd) fds = { 0 };
	bool is_last = false,
	     can_wait = ksym_vec_push(&fds, (struct pollfd){ watch->own_bell, POLLIN });

	ksym_vec_for_each(ring, &watch->events.rings)
		can_wait &= ksym_vec_push(&fds, (struct pollfd){ ring->fd, POLLIN });

	note_failure(watch, compare_with_list(watch));
	while (!is_last) {
		bool has_work;

		serve_all(watch);
		has_work = watch->events.has_modules && ksym_module_watch_prepare(watch->reader);
		poll(fds.at, can_wait ? fds.len : 0, has_work ? 0 : period);
		ksym_vec_for_each(polled, &fds)
			polled->fd = polled->revents & (POLLHUP | POLLERR) ? -1 : polled->fd;
		is_last = is_stopping(watch);
		serve_all(watch);
		if (is_last || ksym_now_ns() - watch->listed_at >= period * UINT64_C(1000000))
			note_failure(watch, compare_with_list(watch));
	}
	serve_all(watch);
	return NULL;
}

struct ksym_error *ksym_watch_start(struct ksym_watch *watch, const struct ksym_snapshot *first,
				    const struct ksym_perf_header *header, int bell)
{
	struct ksym_snapshot_map map;

	watch->header = header;
	watch->bell = bell;
	if (!has_module_list(watch->events.system) || !ksym_snapshot_map(first, 0, &map) ||
	    !map.start)
		return NULL;

	for (size_t i = 1; ksym_snapshot_map(first, i, &map); i++) {
		KSYM_TRY(set_known(watch, map.name, 0, true));
		KSYM_TRY(ksym_seen_modules_add(&watch->seen, first, i));
	}
	KSYM_TRY(ksym_module_watch_new(first, &watch->reader));
	return ksym_thread_start(&watch->thread, run_watch, watch);
}

bool ksym_watch_take(struct ksym_watch *watch, struct ksym_buf *out)
{
	bool settled = true;

	lock_and_read(watch);
	if (watch->thread.started) {
		settled = !watch->is_busy && !watch->queue.len &&
			  (watch->events.has_modules || watch->has_listed);
		watch->has_listed &= !settled;
	} else {
		watch->queue.len = 0;
	}
	ksym_buf_put(out, watch->ready.data, watch->ready.len);
	out->failed |= watch->ready.failed;
	watch->ready.len = 0;
	if (watch->events.has_lost)
		ksym_warn(watch->notes,
			  "kernel code came and went too fast to follow, so the names "
			  "of some modules and BPF programs may be missing or stale");
	watch->events.has_lost = false;
	pthread_mutex_unlock(&watch->lock);
	return settled;
}

void ksym_watch_stop(struct ksym_watch *watch)
{
	if (!watch->thread.started)
		return;
	pthread_mutex_lock(&watch->lock);
	watch->stopping = true;
	pthread_mutex_unlock(&watch->lock);
	ksym_bell_ring(watch->own_bell);
	ksym_thread_join(&watch->thread);
}

const struct ksym_seen_modules *ksym_watch_modules(const struct ksym_watch *watch)
{
	return &watch->seen;
}

void ksym_watch_free(struct ksym_watch *watch)
{
	if (!watch)
		return;
	ksym_watch_stop(watch);
	ksym_watch_events_close(&watch->events);
	ksym_module_watch_free(watch->reader);
	ksym_vec_free(&watch->known);
	ksym_vec_free(&watch->seen);
	ksym_vec_free(&watch->queue);
	ksym_buf_free(&watch->ready);
	ksym_closep(&watch->own_bell);
	free(watch);
}
