// SPDX-License-Identifier: MIT
#include "record/module_monitor.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "record/initial_records.h"
#include "record/module_reader.h"
#include "record/monitor_events.h"
#include "symtab/proc_modules.h"

/* How often the list of modules is read. Even tracepoints miss a CPU that has come online. */
enum {
	LIST_MS_ALONE = 50,
	LIST_MS_WITH_TRACEPOINTS = 1000,
};

struct known_module {
	uint64_t address; /* 0: not yet seen in the list */
	ino_t inode;	  /* of its directory in sysfs, which each load makes anew; or 0 */
	char name[64];
};

struct ksym_module_monitor {
	struct ksym_log *log;
	const struct ksym_perf_header *header;
	int event_fd, own_event_fd;
	struct ksym_thread thread;
	atomic_bool stopping;

	/* Used by the monitor's thread only. */
	struct ksym_module_reader *reader;
	KSYM_VEC(struct known_module) known;
	struct ksym_seen_modules seen;
	uint64_t listed_at; /* by ksym_now_ns() */

	pthread_mutex_t lock;
	struct ksym_monitor_events events;
	struct ksym_module_notices queue;
	struct ksym_buf ready;
	bool is_busy, has_listed;
};

static bool has_module_list(const struct ksym_system *system)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s/modules", system->procfs);

	return path && access(path, R_OK) == 0;
}

struct ksym_error *ksym_module_monitor_new(const struct ksym_system *system,
					   const struct ksym_sampling *sampling, bool symbols,
					   struct ksym_log *log, struct ksym_module_monitor **out)
{
	struct ksym_module_monitor *monitor = *out = malloc(sizeof(*monitor));

	KSYM_TRY_ALLOC(monitor);
	*monitor = (struct ksym_module_monitor){ .log = log,
						 .own_event_fd = -1,
						 .listed_at = ksym_now_ns(),
						 .lock = PTHREAD_MUTEX_INITIALIZER,
						 .events = { system, sampling } };
	KSYM_TRY(ksym_eventfd_new(&monitor->own_event_fd));
	return ksym_monitor_events_open(&monitor->events, has_module_list(system), symbols);
}

bool ksym_module_monitor_has_symbols(const struct ksym_module_monitor *monitor)
{
	return monitor->events.has_symbols;
}

static void lock_and_read(struct ksym_module_monitor *monitor)
{
	pthread_mutex_lock(&monitor->lock);
	ksym_monitor_events_read(&monitor->events, &monitor->queue, monitor->header,
				 &monitor->ready);
}

static struct known_module *find_known(const struct ksym_module_monitor *monitor, const char *name)
{
	ksym_vec_for_each(module, &monitor->known) {
		if (ksym_streq(module->name, name))
			return module;
	}
	return NULL;
}

static ino_t sysfs_inode(const struct ksym_module_monitor *monitor, const char *name)
{
	KSYM_AUTO(ksym_freep)
	char *path = ksym_format("%s/module/%s", monitor->events.system->sysfs, name);
	struct stat info;

	return path && !stat(path, &info) ? info.st_ino : 0;
}

static struct ksym_error *set_known(struct ksym_module_monitor *monitor, const char *name,
				    uint64_t address, bool is_loaded)
{
	struct known_module *old = find_known(monitor, name),
			    module = { address, sysfs_inode(monitor, name) };

	if (old)
		*old = monitor->known.at[--monitor->known.len];
	snprintf(module.name, sizeof(module.name), "%s", name);
	KSYM_TRY_ALLOC(!is_loaded || ksym_vec_push(&monitor->known, module));
	return NULL;
}

/* Whether the queue holds a later load of the same name, or a later unload. */
static bool is_followed(struct ksym_module_monitor *monitor, const struct ksym_module_notice *event,
			bool by_load)
{
	bool found = false;

	lock_and_read(monitor);
	ksym_vec_for_each(later, &monitor->queue)
		found |= later->is_load == by_load && ksym_streq(later->name, event->name);
	pthread_mutex_unlock(&monitor->lock);
	return found;
}

static struct ksym_error *new_piece(const struct ksym_module_notice *event,
				    struct ksym_snapshot **out)
{
	enum ksym_snapshot_kind kind = event->is_load ? KSYM_SNAPSHOT_LOAD : KSYM_SNAPSHOT_UNLOAD;

	KSYM_TRY_ALLOC(*out = ksym_snapshot_new(kind, event->name, event->time));
	return NULL;
}

/* Reads a loaded module, unless it has been unloaded or another of its name has been loaded. */
static struct ksym_error *take_load(struct ksym_module_monitor *monitor,
				    const struct ksym_module_notice *event,
				    struct ksym_snapshot **out)
{
	if (!is_followed(monitor, event, false)) {
		KSYM_TRY(new_piece(event, out));
		KSYM_TRY(ksym_module_reader_read(monitor->reader, event->name, *out));
		if (!is_followed(monitor, event, true))
			return NULL;
		ksym_snapshot_free(KSYM_TAKE(*out));
	}
	return new_piece(event, out);
}

/* A module may be short-lived, so reading it goes before other work, if this user may ask that. */
static struct ksym_error *take_load_urgently(struct ksym_module_monitor *monitor,
					     const struct ksym_module_notice *event,
					     struct ksym_snapshot **out)
{
	id_t thread = (id_t)gettid();
	int usual = getpriority(PRIO_PROCESS, thread);
	struct ksym_error *err;

	setpriority(PRIO_PROCESS, thread, PRIO_MIN);
	err = take_load(monitor, event, out);
	setpriority(PRIO_PROCESS, thread, usual);
	return err;
}

static struct ksym_error *add_piece(struct ksym_module_monitor *monitor,
				    const struct ksym_module_notice *event)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *snapshot = NULL;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };

	KSYM_TRY(event->is_load ? take_load_urgently(monitor, event, &snapshot)
				: new_piece(event, &snapshot));
	KSYM_TRY(ksym_snapshot_put(snapshot, -1, &records));

	pthread_mutex_lock(&monitor->lock);
	ksym_buf_put(&monitor->ready, records.data, records.len);
	pthread_mutex_unlock(&monitor->lock);
	KSYM_TRY(ksym_seen_modules_add(&monitor->seen, snapshot, 0));
	return set_known(monitor, event->name, event->address, event->is_load);
}

static void warn_on_failure(const struct ksym_module_monitor *monitor, struct ksym_error *err)
{
	if (err)
		ksym_warn(monitor->log, "a change of modules is missing from the recording: %s",
			  ksym_error_message(err));
	ksym_error_free(err);
}

static void handle_queue(struct ksym_module_monitor *monitor)
{
	for (lock_and_read(monitor); (monitor->is_busy = monitor->queue.len);
	     lock_and_read(monitor)) {
		struct ksym_module_notice event = monitor->queue.at[0];

		memmove(monitor->queue.at, monitor->queue.at + 1,
			--monitor->queue.len * sizeof(event));
		pthread_mutex_unlock(&monitor->lock);
		warn_on_failure(monitor, add_piece(monitor, &event));
		ksym_eventfd_signal(monitor->event_fd);
	}
	pthread_mutex_unlock(&monitor->lock);
}

static struct ksym_error *read_list(const struct ksym_module_monitor *monitor,
				    struct ksym_modules *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };

	KSYM_TRY(ksym_load_text(&text, "%s/modules", monitor->events.system->procfs));
	return text.size ? ksym_modules_parse(text.data, text.size, "/proc/modules", out) : NULL;
}

/* Whether this very load is still there, and not a later one of the same name and address. */
static bool is_listed(const struct ksym_module_monitor *monitor, const struct ksym_modules *list,
		      struct known_module *module)
{
	ksym_vec_for_each(entry, &list->entries) {
		if (!ksym_streq(entry->name, module->name))
			continue;
		if (!module->address)
			module->address = entry->address;
		if (module->inode &&
		    module->inode != (sysfs_inode(monitor, module->name) ?: module->inode))
			module->address = UINT64_MAX;
		return module->address == entry->address;
	}
	return false;
}

static bool add_change(struct ksym_module_notices *changes, const char *name, uint64_t address,
		       bool is_load)
{
	struct ksym_module_notice event = { .address = address, .is_load = is_load };

	snprintf(event.name, sizeof(event.name), "%s", name);
	return ksym_vec_push(changes, event);
}

static struct ksym_error *find_changes(struct ksym_module_monitor *monitor,
				       const struct ksym_modules *list,
				       struct ksym_module_notices *changes)
{
	ksym_vec_for_each(module, &monitor->known) {
		if (!is_listed(monitor, list, module))
			KSYM_TRY_ALLOC(add_change(changes, module->name, 0, false));
	}
	ksym_vec_for_each(entry, &list->entries) {
		const struct known_module *module = find_known(monitor, entry->name);

		/* A module is listed before its sections are in sysfs and its tracepoint fires. */
		if (entry->state == KSYM_MODULE_LIVE &&
		    (!module || module->address != entry->address))
			KSYM_TRY_ALLOC(add_change(changes, entry->name, entry->address, true));
	}
	return NULL;
}

/*
 * Queues the changes in /proc/modules that no tracepoint has reported. An unload is dated as early
 * as it can have been, and a load as late, so that no sample is named after code that was not
 * there.
 */
static struct ksym_error *compare_with_list(struct ksym_module_monitor *monitor)
{
	KSYM_AUTO(ksym_modules_free) struct ksym_modules list = { 0 };
	KSYM_AUTO(ksym_vec_free) struct ksym_module_notices changes = { 0 };
	uint64_t previous = monitor->listed_at, now = 0, age;

	monitor->listed_at = ksym_now_ns();
	KSYM_TRY(read_list(monitor, &list));
	KSYM_TRY(find_changes(monitor, &list, &changes));
	if (changes.len)
		KSYM_TRY(ksym_monitor_events_now(&monitor->events, &now, NULL));
	age = ksym_now_ns() - previous;
	ksym_vec_for_each(change, &changes)
		change->time = change->is_load ? now : now - KSYM_MIN(age, now);

	lock_and_read(monitor);
	if (!monitor->queue.len) {
		ksym_vec_free(&monitor->queue);
		monitor->queue = changes;
		changes = (struct ksym_module_notices){ 0 };
	}
	monitor->has_listed = true;
	pthread_mutex_unlock(&monitor->lock);
	return NULL;
}

/* Returns whether the list of modules is due at once. */
static bool wait_for_events(struct ksym_module_monitor *monitor, int timeout)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct pollfd) fds = { 0 };
	bool can_wait = ksym_vec_push(&fds, (struct pollfd){ monitor->own_event_fd, POLLIN });

	pthread_mutex_lock(&monitor->lock);
	ksym_vec_for_each(ring, &monitor->events.rings)
		can_wait &= ksym_vec_push(&fds, (struct pollfd){ ring->fd, POLLIN });
	pthread_mutex_unlock(&monitor->lock);
	poll(fds.at, can_wait ? fds.len : 0, timeout);
	return !eventfd_read(monitor->own_event_fd, &(eventfd_t){ 0 });
}

static void *run_monitor(void *context)
{
	struct ksym_module_monitor *monitor = context;
	int period = monitor->events.has_modules ? LIST_MS_WITH_TRACEPOINTS : LIST_MS_ALONE;
	bool is_last = false;

	warn_on_failure(monitor, compare_with_list(monitor));
	while (!is_last) {
		bool has_work, is_due;

		handle_queue(monitor);
		has_work =
			monitor->events.has_modules && ksym_module_reader_prepare(monitor->reader);
		is_due = wait_for_events(monitor, has_work ? 0 : period);
		is_last = monitor->stopping;
		handle_queue(monitor);
		if (is_last || is_due ||
		    ksym_now_ns() - monitor->listed_at >= period * UINT64_C(1000000))
			warn_on_failure(monitor, compare_with_list(monitor));
	}
	handle_queue(monitor);
	return NULL;
}

struct ksym_error *ksym_module_monitor_start(struct ksym_module_monitor *monitor,
					     const struct ksym_snapshot *first,
					     const struct ksym_perf_header *header, int event_fd)
{
	struct ksym_snapshot_map map;

	monitor->header = header;
	monitor->event_fd = event_fd;
	if (!has_module_list(monitor->events.system) || !ksym_snapshot_map(first, 0, &map) ||
	    !map.start)
		return NULL;

	for (size_t i = 1; ksym_snapshot_map(first, i, &map); i++) {
		KSYM_TRY(set_known(monitor, map.name, 0, true));
		KSYM_TRY(ksym_seen_modules_add(&monitor->seen, first, i));
	}
	KSYM_TRY(ksym_module_reader_new(first, &monitor->reader));
	return ksym_thread_start(&monitor->thread, run_monitor, monitor);
}

bool ksym_module_monitor_take(struct ksym_module_monitor *monitor, struct ksym_buf *out)
{
	bool complete = true;

	lock_and_read(monitor);
	if (monitor->thread.started) {
		complete = !monitor->is_busy && !monitor->queue.len &&
			   (monitor->events.has_modules || monitor->has_listed);
		monitor->has_listed &= !complete;
	} else {
		monitor->queue.len = 0;
	}
	ksym_buf_put(out, monitor->ready.data, monitor->ready.len);
	out->failed |= monitor->ready.failed;
	monitor->ready.len = 0;
	if (monitor->events.has_lost)
		ksym_warn(monitor->log,
			  "kernel code came and went too fast to follow, so the names "
			  "of some modules and BPF programs may be missing or stale");
	monitor->events.has_lost = false;
	pthread_mutex_unlock(&monitor->lock);
	return complete;
}

void ksym_module_monitor_add_cpu(struct ksym_module_monitor *monitor, int cpu)
{
	pthread_mutex_lock(&monitor->lock);
	ksym_monitor_events_add_cpu(&monitor->events, cpu);
	pthread_mutex_unlock(&monitor->lock);
	ksym_eventfd_signal(monitor->own_event_fd);
}

struct ksym_error *ksym_module_monitor_now(const struct ksym_module_monitor *monitor,
					   uint64_t *time)
{
	return ksym_monitor_events_now(&monitor->events, time, NULL);
}

void ksym_module_monitor_stop(struct ksym_module_monitor *monitor)
{
	if (!monitor->thread.started)
		return;
	monitor->stopping = true;
	ksym_eventfd_signal(monitor->own_event_fd);
	ksym_thread_join(&monitor->thread);
}

const struct ksym_seen_modules *
ksym_module_monitor_modules(const struct ksym_module_monitor *monitor)
{
	return &monitor->seen;
}

void ksym_module_monitor_free(struct ksym_module_monitor *monitor)
{
	if (!monitor)
		return;
	ksym_module_monitor_stop(monitor);
	ksym_monitor_events_close(&monitor->events);
	ksym_module_reader_free(monitor->reader);
	ksym_vec_free(&monitor->known);
	ksym_vec_free(&monitor->seen);
	ksym_vec_free(&monitor->queue);
	ksym_buf_free(&monitor->ready);
	ksym_closep(&monitor->own_event_fd);
	free(monitor);
}
