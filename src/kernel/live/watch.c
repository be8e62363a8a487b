// SPDX-License-Identifier: MIT
/*
 * Each load and unload of a module is a uevent, and so is a CPU that comes online without a ring.
 * The count of uevents shows that there may have been one. sysfs then shows which: it makes the
 * files of a module or CPU anew each time, with other inode numbers.
 */
#include "kernel/live/watch.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "kernel/internal.h"
#include "kernel/live/recheck.h"
#include "kernel/live/rings.h"
#include "kernel/live/update.h"
#include "symtab/proc_modules.h"

enum {
	KERNEL_UEVENTS = 1, /* the netlink group */
	EVENTS_PER_WAIT = 64,
	MAX_READS = 3, /* of kallsyms in one refresh, while modules keep changing */
};

struct watched_module {
	struct ksym_module_name name;
	uint64_t inode;
	bool is_loading; /* if its init fails, it goes without a uevent */
	atomic_bool is_gone;
};

/* sysfs at one count of uevents. */
struct state {
	uint64_t uevents, cpus, module_dirs;
	bool has_loading;
	KSYM_VEC(struct watched_module) modules; /* by name */
};

struct ksym_kernel_watch {
	struct ksym_kernel *kernel;
	int epoll_fd, socket_fd, count_fd;
	pid_t pid; /* that made the first two */
	int cpu_count;
	struct ksym_code_rings rings;
	struct ksym_recheck recheck; /* of the code that has no rings or no uevents */
	struct state read;	     /* as of before the kernel's lists were last read */
	bool must_read_all;

	/* Lookups write these, and `is_gone`. */
	_Atomic uint64_t compared; /* the count at which `read` was last compared with sysfs */
	atomic_bool cpus_changed;
};

static uint64_t count_uevents(const struct ksym_kernel_watch *watch)
{
	char text[32] = "";

	if (pread(watch->count_fd, text, sizeof(text) - 1, 0) <= 0)
		return UINT64_MAX;
	return strtoull(text, NULL, 10);
}

/* A load's uevent comes only after the module's init, but its directory is made before. */
static uint64_t count_module_dirs(void)
{
	struct stat info;

	return stat("/sys/module", &info) ? 0 : info.st_nlink;
}

static uint64_t inode_of(const char *path)
{
	struct stat info;

	return stat(path, &info) ? 0 : info.st_ino;
}

/* This file is removed before the unload's uevent; the module's directory only after it. */
static uint64_t module_inode(const struct ksym_module_name *name)
{
	char path[sizeof("/sys/module//initstate") + sizeof(name->text)];

	snprintf(path, sizeof(path), "/sys/module/%s/initstate", name->text);
	return inode_of(path);
}

static uint64_t hash_cpus(const struct ksym_kernel_watch *watch)
{
	char path[sizeof("/sys/devices/system/cpu/cpu-2147483648/topology")];
	uint64_t hash = 0;

	for (int cpu = 0; cpu < watch->cpu_count; cpu++) {
		snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/topology", cpu);
		hash = ksym_hash_mix(hash, inode_of(path));
	}
	return hash;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static struct watched_module *find_module(const struct state *state, const char *name)
{
	return state->modules.len ? bsearch(name, state->modules.at, state->modules.len,
					    sizeof(*state->modules.at), compare_names)
				  : NULL;
}

static void free_state(struct state *state)
{
	ksym_vec_free(&state->modules);
}

static struct ksym_error *read_state(const struct ksym_kernel_watch *watch, struct state *out)
{
	KSYM_AUTO(ksym_modules_free) struct ksym_modules list = { 0 };
	KSYM_AUTO(ksym_closep) int fd = open("/proc/modules", O_RDONLY | O_CLOEXEC);

	if (fd < 0 && errno != ENOENT && errno != EACCES)
		return ksym_error_os(errno, "/proc/modules");
	out->uevents = count_uevents(watch);
	out->module_dirs = count_module_dirs();
	out->cpus = hash_cpus(watch);
	if (fd >= 0)
		KSYM_TRY(ksym_error_only_nomem(ksym_modules_read(fd, "/proc/modules", &list)));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&out->modules, list.entries.len));
	ksym_vec_for_each(entry, &list.entries) {
		struct watched_module module = { ksym_module_name(entry->name) };

		module.inode = module_inode(&module.name);
		module.is_loading = entry->state == KSYM_MODULE_LOADING;
		out->has_loading |= module.is_loading;
		if (module.inode)
			out->modules.at[out->modules.len++] = module;
	}
	ksym_vec_sort(&out->modules, compare_names);
	return NULL;
}

/* Only for waking the caller, so the watch does without it if it is refused. */
static void listen_to_uevents(struct ksym_kernel_watch *watch)
{
	const struct sockaddr_nl group = { AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	int fd = watch->socket_fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
					   NETLINK_KOBJECT_UEVENT);

	if (fd >= 0 && !bind(fd, (const struct sockaddr *)&group, sizeof(group)))
		epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN });
}

/* The child of a fork would take its parent's wake-ups. The caller's descriptor keeps its number.
 */
static struct ksym_error *own_descriptors(struct ksym_kernel_watch *watch)
{
	KSYM_AUTO(ksym_closep) int fd = -1;

	if (watch->pid == getpid())
		return NULL;
	fd = epoll_create1(EPOLL_CLOEXEC);
	if (fd < 0 || dup3(fd, watch->epoll_fd, O_CLOEXEC) < 0)
		return ksym_error_os(errno, "cannot watch the running kernel");
	ksym_closep(&watch->socket_fd);
	listen_to_uevents(watch);
	watch->pid = getpid();
	return NULL;
}

static void clear_wakeups(const struct ksym_kernel_watch *watch)
{
	struct epoll_event events[EVENTS_PER_WAIT];
	int ready;

	do {
		ready = epoll_wait(watch->epoll_fd, events, EVENTS_PER_WAIT, 0);
		while (ready > 0 && (recv(watch->socket_fd, events, 1, 0) >= 0 || errno == ENOBUFS))
			continue;
	} while (ready == EVENTS_PER_WAIT);
}

struct ksym_error *ksym_kernel_watch_new(struct ksym_kernel_watch **out)
{
	KSYM_AUTO(ksym_kernel_watch_freep) struct ksym_kernel_watch *watch = malloc(sizeof(*watch));

	KSYM_TRY_ALLOC(watch);
	*watch = (struct ksym_kernel_watch){ .socket_fd = -1,
					     .count_fd = -1,
					     .pid = getpid(),
					     .cpu_count = (int)sysconf(_SC_NPROCESSORS_CONF) };
	watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (watch->epoll_fd < 0)
		return ksym_error_os(errno, "cannot watch the running kernel");
	listen_to_uevents(watch);
	watch->count_fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
	KSYM_TRY(read_state(watch, &watch->read));
	watch->compared = watch->read.uevents;
	KSYM_TRY(ksym_code_rings_open(&watch->rings, watch->epoll_fd));
	*out = KSYM_TAKE(watch);
	return NULL;
}

void ksym_kernel_watch_free(struct ksym_kernel_watch *watch)
{
	if (!watch)
		return;
	ksym_code_rings_close(&watch->rings);
	ksym_recheck_free(&watch->recheck);
	ksym_closep(&watch->epoll_fd);
	ksym_closep(&watch->socket_fd);
	ksym_closep(&watch->count_fd);
	free_state(&watch->read);
	free(watch);
}

/* Drops the symbols of each module that `now` lacks, or that is another load than in `before`. */
static struct ksym_error *drop_others(const struct ksym_kernel_watch *watch,
				      const struct state *before, const struct state *now)
{
	const struct ksym_symlists *lists = &ksym_live_source(watch->kernel)->modules;

	for (size_t i = lists->len; watch->count_fd >= 0 && i--;) {
		const struct watched_module *old = find_module(before, lists->at[i]->name);
		const struct watched_module *new = find_module(now, lists->at[i]->name);

		if (!old || !new || old->inode != new->inode)
			KSYM_TRY(ksym_live_drop_module(watch->kernel, i));
	}
	return NULL;
}

static bool has_new_module(const struct state *before, const struct state *now)
{
	ksym_vec_for_each(module, &now->modules) {
		const struct watched_module *old = find_module(before, module->name.text);

		if (!old || old->inode != module->inode || old->is_loading != module->is_loading)
			return true;
	}
	return false;
}

/*
 * kallsyms counts the symbols of all modules to find its place. When a module or its init code
 * goes during the read, as many symbols of others are left out, and their neighbours would be
 * named.
 */
static struct ksym_error *was_torn(const struct ksym_kernel_watch *watch,
				   const struct state *before, bool *out)
{
	KSYM_AUTO(free_state) struct state now = { 0 };

	if (count_uevents(watch) == before->uevents)
		return NULL;
	KSYM_TRY(read_state(watch, &now));
	*out = has_new_module(before, &now) || has_new_module(&now, before);
	return NULL;
}

static struct ksym_error *reset_recheck(struct ksym_kernel_watch *watch)
{
	return ksym_recheck_reset(&watch->recheck, ksym_live_source(watch->kernel),
				  watch->count_fd < 0, !watch->rings.rings.len);
}

struct ksym_error *ksym_kernel_watch_attach(struct ksym_kernel_watch **watch,
					    struct ksym_kernel *kernel)
{
	if (!ksym_live_source(kernel)) {
		ksym_kernel_watch_free(KSYM_TAKE(*watch));
		return NULL;
	}
	(*watch)->kernel = kernel;
	if (!ksym_kernel_watch_is_complete(*watch))
		ksym_warn(kernel->symbol_opts->log,
			  "without %s, the names of %s are checked in kallsyms, which is slow",
			  (*watch)->count_fd < 0 ? "sysfs" : "CAP_PERFMON",
			  (*watch)->count_fd < 0 ? "modules" : "BPF programs");
	KSYM_TRY(was_torn(*watch, &(*watch)->read, &(*watch)->must_read_all));
	if ((*watch)->must_read_all)
		return ksym_kernel_watch_refresh(*watch);
	KSYM_TRY(drop_others(*watch, &(*watch)->read, &(*watch)->read));
	KSYM_TRY(reset_recheck(*watch));
	return ksym_kernel_update(kernel);
}

int ksym_kernel_watch_fd(const struct ksym_kernel_watch *watch)
{
	return watch->epoll_fd;
}

bool ksym_kernel_watch_is_complete(const struct ksym_kernel_watch *watch)
{
	return watch->count_fd >= 0 && watch->rings.rings.len;
}

static bool saw_uevent(const struct ksym_kernel_watch *watch, uint64_t uevents)
{
	return uevents != watch->read.uevents || watch->read.has_loading || watch->must_read_all;
}

static bool saw_new_module(const struct ksym_kernel_watch *watch)
{
	return count_module_dirs() != watch->read.module_dirs;
}

bool ksym_kernel_watch_saw_change(const struct ksym_kernel_watch *watch)
{
	return saw_uevent(watch, count_uevents(watch)) || saw_new_module(watch) ||
	       watch->recheck.has_denied || ksym_code_rings_have_records(&watch->rings);
}

/*
 * A caller that has given up its privileges can no longer read kallsyms. The modules that stayed
 * then keep their names, and so does generated code unless its records are missing.
 */
static struct ksym_error *read_lists(struct ksym_kernel_watch *watch, bool lacks_records,
				     bool *has_read)
{
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err = ksym_live_read_lists(watch->kernel, lacks_records);

	*has_read = !err;
	if (!err || ksym_error_code(err) != KSYM_LIST_HIDDEN)
		return KSYM_TAKE(err);
	ksym_warn(watch->kernel->symbol_opts->log, "new kernel code has no names: %s",
		  ksym_error_message(err));
	if (lacks_records)
		ksym_live_drop_generated(watch->kernel);
	return NULL;
}

/*
 * Only a new module, or a loss of records, makes it read kallsyms. The records are preferred: they
 * have sizes, and name the programs that bpf_jit_harden keeps out of kallsyms.
 */
static struct ksym_error *update(struct ksym_kernel_watch *watch, const struct state *now)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_kernel_codes records = { 0 };
	KSYM_AUTO(ksym_arena_free) struct ksym_arena names = { 0 };
	bool lacks_records = watch->must_read_all, has_read = false, is_torn = false;

	/* Left set by a failure, after which any step may have been done or not. */
	watch->must_read_all = true;
	KSYM_TRY(ksym_code_rings_take(&watch->rings, &names, &records));
	if (watch->rings.has_lost || now->cpus != watch->read.cpus || !watch->rings.rings.len) {
		ksym_code_rings_close(&watch->rings);
		KSYM_TRY(ksym_code_rings_open(&watch->rings, watch->epoll_fd));
		lacks_records = true;
	}
	KSYM_TRY(drop_others(watch, &watch->read, now));
	if (lacks_records || watch->count_fd < 0 || has_new_module(&watch->read, now))
		KSYM_TRY(read_lists(watch, lacks_records, &has_read));
	if (has_read) {
		KSYM_TRY(was_torn(watch, now, &is_torn));
		KSYM_TRY(drop_others(watch, now, now));
	}
	if (records.len && !lacks_records)
		KSYM_TRY(ksym_live_apply_records(watch->kernel, records.at, records.len));
	KSYM_TRY(reset_recheck(watch));
	KSYM_TRY(ksym_kernel_update(watch->kernel));
	ksym_code_rings_consume(&watch->rings);
	watch->must_read_all = is_torn;
	return NULL;
}

static struct ksym_error *refresh(struct ksym_kernel_watch *watch)
{
	KSYM_AUTO(free_state) struct state now = { 0 };
	struct state old = watch->read;

	clear_wakeups(watch);
	if (!saw_uevent(watch, count_uevents(watch)) && !saw_new_module(watch)) {
		if (ksym_kernel_watch_is_complete(watch) &&
		    !ksym_code_rings_have_records(&watch->rings))
			return NULL;
		return update(watch, &watch->read);
	}

	KSYM_TRY(read_state(watch, &now));
	KSYM_TRY(update(watch, &now));
	watch->read = now;
	now = old;
	watch->compared = watch->read.uevents;
	watch->cpus_changed = false;
	return NULL;
}

struct ksym_error *ksym_kernel_watch_refresh(struct ksym_kernel_watch *watch)
{
	int reads = 0;

	KSYM_TRY(own_descriptors(watch));
	do
		KSYM_TRY(refresh(watch));
	while (watch->must_read_all && ++reads < MAX_READS);
	return NULL;
}

/* Threads may do this at once, with the same outcome. */
static void compare_with_sysfs(struct ksym_kernel_watch *watch, uint64_t uevents)
{
	bool is_new = uevents != watch->compared;

	ksym_vec_for_each(module, &watch->read.modules) {
		if ((is_new || module->is_loading) && !module->is_gone &&
		    module_inode(&module->name) != module->inode)
			module->is_gone = true;
	}
	if (is_new && hash_cpus(watch) != watch->read.cpus)
		watch->cpus_changed = true;
	watch->compared = uevents;
}

static enum ksym_currency recheck(const struct ksym_kernel_watch *watch,
				  struct ksym_watch_series *series, uint64_t address)
{
	if (!series->has_rechecked)
		ksym_recheck_read(&watch->recheck);
	series->has_rechecked = true;
	return ksym_recheck_holds(&watch->recheck, address) ? KSYM_UNWATCHED : KSYM_OUTDATED;
}

enum ksym_currency ksym_kernel_watch_check(const struct ksym_kernel_watch *watch,
					   struct ksym_watch_series *series,
					   const struct ksym_image *image, uint64_t address,
					   bool has_name)
{
	if (image->kind == KSYM_IMAGE_KERNEL ||
	    (image->kind == KSYM_IMAGE_UNKNOWN &&
	     address < ksym_module_area(watch->kernel->selection)))
		return KSYM_CURRENT;
	if (!series->has_asked) {
		uint64_t uevents = count_uevents(watch);

		*series = (struct ksym_watch_series){ true, saw_uevent(watch, uevents) };
		if (series->saw_uevent)
			compare_with_sysfs((struct ksym_kernel_watch *)watch, uevents);
	}
	if (watch->must_read_all || (!has_name && (series->saw_uevent || saw_new_module(watch))))
		return KSYM_OUTDATED;

	if (image->kind == KSYM_IMAGE_MODULE && has_name) {
		const struct watched_module *module =
			series->saw_uevent ? find_module(&watch->read, image->owner) : NULL;

		if (module && module->is_gone)
			return KSYM_OUTDATED;
		return watch->count_fd >= 0 ? KSYM_CURRENT : recheck(watch, series, address);
	}
	if (!watch->rings.rings.len)
		return has_name ? recheck(watch, series, address) : KSYM_UNWATCHED;
	return watch->cpus_changed || ksym_code_rings_touch(&watch->rings, address) ? KSYM_OUTDATED
										    : KSYM_CURRENT;
}
