// SPDX-License-Identifier: MIT
#include "record/ring_readers.h"

#include <sched.h>
#include <sys/epoll.h>

#include "base/thread.h"

enum {
	/* Beyond this, records stay in the rings, where the kernel counts what is lost. */
	MAX_HELD_FOR_EACH_RING = 16 << 20,
	MAX_CPUS = 8192,
};

struct ksym_ring_reader {
	struct ksym_numbers cpus, affinity;
	unsigned int priority;
	int epoll, stop_fd;
	struct ksym_thread thread;

	pthread_mutex_t lock;	  /* for the rings' tails too */
	struct ksym_rings rings;  /* copies, since the recorder's list may move */
	KSYM_VEC(size_t) indices; /* of those rings in that list */
	struct ksym_buf records;
};

static struct ksym_ring_reader *reader_of(const struct ksym_ring_readers *readers, int cpu)
{
	ksym_vec_for_each(reader, readers) {
		if (ksym_numbers_has(&(*reader)->cpus, cpu))
			return *reader;
	}
	return NULL;
}

static struct ksym_error *add_reader(struct ksym_ring_readers *readers, const char *cpus,
				     const char *affinity)
{
	struct ksym_ring_reader *reader;

	KSYM_TRY_ALLOC(ksym_vec_reserve(readers, readers->len + 1));
	KSYM_TRY_ALLOC(reader = malloc(sizeof(*reader)));
	*reader = (struct ksym_ring_reader){ .epoll = -1,
					     .stop_fd = -1,
					     .lock = PTHREAD_MUTEX_INITIALIZER };
	readers->at[readers->len++] = reader;
	KSYM_TRY(ksym_numbers_parse(&reader->cpus, cpus));
	ksym_vec_for_each(cpu, &reader->cpus) {
		if (reader_of(readers, *cpu) != reader)
			return ksym_error_new("CPU %d is given to two threads", *cpu);
	}
	return ksym_numbers_parse(&reader->affinity, affinity);
}

static struct ksym_error *add_listed(struct ksym_ring_readers *readers, const char *layout)
{
	KSYM_AUTO(ksym_freep) char *copy = strdup(layout);
	char *rest = copy, *affinity;

	KSYM_TRY_ALLOC(copy);
	while ((affinity = strsep(&rest, ":"))) {
		const char *cpus = strsep(&affinity, "/");

		if (!affinity)
			return ksym_error_new(
				"'%s' is none of cpu, core, package, numa and CPUS/AFFINITY", cpus);
		KSYM_TRY(add_reader(readers, cpus, affinity));
	}
	return NULL;
}

static bool read_node(const struct ksym_system *system, int cpu, struct ksym_sysfs_value *cpus)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names names = { 0 };

	ksym_error_free(ksym_list_dir(&names, "%s/devices/system/cpu/cpu%d", system->sysfs, cpu));
	ksym_vec_for_each(name, &names) {
		if (ksym_starts_with(*name, "node"))
			return ksym_sysfs_value_read(cpus, "%s/devices/system/node/%s/cpulist",
						     system->sysfs, *name);
	}
	/* A kernel without NUMA has one node. */
	return ksym_sysfs_value_read(cpus, "%s/devices/system/cpu/online", system->sysfs);
}

static struct ksym_error *add_by_topology(struct ksym_ring_readers *readers, const char *layout,
					  const struct ksym_system *system, int cpu)
{
	struct ksym_sysfs_value cpus;
	bool is_known = true;

	if (!strcasecmp(layout, "cpu"))
		snprintf(cpus.text, sizeof(cpus.text), "%d", cpu);
	else if (!strcasecmp(layout, "numa"))
		is_known = read_node(system, cpu, &cpus);
	else
		is_known = ksym_sysfs_value_read(
			&cpus, "%s/devices/system/cpu/cpu%d/topology/%s_siblings_list",
			system->sysfs, cpu, strcasecmp(layout, "core") ? "core" : "thread");
	/* An offline CPU has no topology. Its ring is left to the recorder's own thread. */
	return is_known ? add_reader(readers, cpus.text, cpus.text) : NULL;
}

static struct ksym_error *wait_on(const struct ksym_ring_reader *reader, int fd)
{
	/* Edge-triggered, since the descriptor of a task that has exited stays hung up. */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.fd = fd };

	return epoll_ctl(reader->epoll, EPOLL_CTL_ADD, fd, &event)
		       ? ksym_error_os(errno, "cannot wait on descriptor %d", fd)
		       : NULL;
}

static struct ksym_error *assign_rings(struct ksym_ring_reader *reader, struct ksym_rings *rings,
				       const struct ksym_event_fds *counters)
{
	ksym_vec_for_each(ring, rings) {
		if (ring->is_backward || !ksym_numbers_has(&reader->cpus, ring->cpu))
			continue;
		KSYM_TRY_ALLOC(ksym_vec_push(&reader->rings, *ring) &&
			       ksym_vec_push(&reader->indices, (size_t)(ring - rings->at)));
		ring->has_reader = true;
	}
	reader->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (reader->epoll < 0)
		return ksym_error_os(errno, "epoll");
	KSYM_TRY(ksym_eventfd_new(&reader->stop_fd));
	ksym_vec_for_each(counter, counters) {
		if (ksym_rings_find(&reader->rings, counter))
			KSYM_TRY(wait_on(reader, counter->fd));
	}
	return wait_on(reader, reader->stop_fd);
}

struct ksym_error *ksym_ring_readers_new(struct ksym_ring_readers *readers, const char *layout,
					 const struct ksym_system *system, struct ksym_rings *rings,
					 const struct ksym_event_fds *counters)
{
	bool is_named = !strcasecmp(layout, "cpu") || !strcasecmp(layout, "core") ||
			!strcasecmp(layout, "package") || !strcasecmp(layout, "numa");

	if (!is_named)
		KSYM_TRY(add_listed(readers, layout));
	ksym_vec_for_each(ring, rings) {
		if (is_named && !reader_of(readers, ring->cpu))
			KSYM_TRY(add_by_topology(readers, layout, system, ring->cpu));
	}
	ksym_reserve_descriptors(counters->len + 2 * readers->len + 8 * rings->len);
	ksym_vec_for_each(reader, readers)
		KSYM_TRY(assign_rings(*reader, rings, counters));
	return NULL;
}

/* A cpuset may forbid those CPUs, which costs only speed. */
static void place_self(const struct ksym_ring_reader *reader)
{
	cpu_set_t set[MAX_CPUS / CPU_SETSIZE] = { 0 };

	ksym_vec_for_each(cpu, &reader->affinity)
		CPU_SET_S(*cpu, sizeof(set), set);
	sched_setaffinity(0, sizeof(set), set);
	if (reader->priority)
		sched_setscheduler(
			0, SCHED_FIFO,
			&(struct sched_param){ .sched_priority = (int)reader->priority });
}

static void *run_reader(void *context)
{
	struct ksym_ring_reader *reader = context;
	struct epoll_event event = { .data.fd = -1 };

	place_self(reader);
	pthread_setname_np(pthread_self(), "ksym-ring");
	while (event.data.fd != reader->stop_fd) {
		pthread_mutex_lock(&reader->lock);
		if (reader->records.len / reader->rings.len < MAX_HELD_FOR_EACH_RING)
			ksym_rings_drain(&reader->rings, &reader->records);
		pthread_mutex_unlock(&reader->lock);
		epoll_wait(reader->epoll, &event, 1, -1);
	}
	return NULL;
}

struct ksym_error *ksym_ring_readers_start(struct ksym_ring_readers *readers, unsigned int priority)
{
	ksym_vec_for_each(reader, readers) {
		(*reader)->priority = priority;
		if ((*reader)->rings.len)
			KSYM_TRY(ksym_thread_start(&(*reader)->thread, run_reader, *reader));
	}
	return NULL;
}

void ksym_ring_readers_drain(struct ksym_ring_readers *readers, struct ksym_rings *rings,
			     struct ksym_buf *out)
{
	ksym_vec_for_each(each, readers) {
		struct ksym_ring_reader *reader = *each;

		pthread_mutex_lock(&reader->lock);
		ksym_buf_put(out, reader->records.data, reader->records.len);
		out->failed |= reader->records.failed;
		reader->records.len = 0;
		ksym_rings_drain(&reader->rings, out);
		for (size_t i = 0; i < reader->rings.len; i++)
			rings->at[reader->indices.at[i]].was_full = reader->rings.at[i].was_full;
		pthread_mutex_unlock(&reader->lock);
	}
	ksym_rings_drain(rings, out);
}

void ksym_ring_readers_free(struct ksym_ring_readers *readers)
{
	ksym_vec_for_each(each, readers) {
		struct ksym_ring_reader *reader = *each;

		if (reader->thread.started)
			ksym_eventfd_signal(reader->stop_fd);
		ksym_thread_join(&reader->thread);
		ksym_closep(&reader->epoll);
		ksym_closep(&reader->stop_fd);
		ksym_vec_free(&reader->cpus);
		ksym_vec_free(&reader->affinity);
		ksym_vec_free(&reader->rings);
		ksym_vec_free(&reader->indices);
		ksym_buf_free(&reader->records);
		free(reader);
	}
	ksym_vec_free(readers);
}
