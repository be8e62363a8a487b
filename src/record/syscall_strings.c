// SPDX-License-Identifier: MIT
#include "record/syscall_strings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "event/tracefs.h"
#include "record/string_programs.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* its inode */

enum {
	MAX_PIDS = 1 << 22,
	MAX_TARGETS = 1 << 15,
	MAX_UNREAD = 1 << 12,
};

static const char *const tracepoints[] = {
	[KSYM_ON_FORK] = "sched:sched_process_fork",
	[KSYM_ON_EXIT] = "raw_syscalls:sys_exit",
	[KSYM_ON_ENTRY] = "raw_syscalls:sys_enter",
};

struct ksym_syscall_strings {
	struct ksym_string_setup setup;
	struct ksym_event_fds attachments; /* a program runs as long as its event is open */
	uint32_t event;
	struct ksym_string_args calls[KSYM_STRING_CALLS];
};

static struct ksym_error *create_maps(int *fds)
{
	const struct {
		enum bpf_map_type type;
		uint32_t value_size, entries;
	} maps[] = {
		[KSYM_MAP_CALLS] = { BPF_MAP_TYPE_ARRAY, sizeof(struct ksym_watched_call),
				     KSYM_STRING_CALLS },
		[KSYM_MAP_TARGETS] = { BPF_MAP_TYPE_HASH, 1, MAX_TARGETS },
		[KSYM_MAP_CHILDREN] = { BPF_MAP_TYPE_ARRAY, 1 << KSYM_CHILDREN_ROW_BITS,
					MAX_PIDS >> KSYM_CHILDREN_ROW_BITS },
		[KSYM_MAP_UNREAD] = { BPF_MAP_TYPE_LRU_HASH, KSYM_UNREAD_SIZE, MAX_UNREAD },
		[KSYM_MAP_SAMPLE] = { BPF_MAP_TYPE_PERCPU_ARRAY, 8 + KSYM_LONGEST_STRING, 1 },
		[KSYM_MAP_OUTPUT] = { BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int),
				      (uint32_t)libbpf_num_possible_cpus() },
	};

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		fds[i] = bpf_map_create(maps[i].type, "ksym_strings", sizeof(uint32_t),
					maps[i].value_size, maps[i].entries, NULL);
		if (fds[i] < 0)
			return ksym_error_os(errno, "cannot create a BPF map");
	}
	return NULL;
}

static struct ksym_error *find_child_pid(const char *tracefs, int16_t *offset)
{
	static const char field[] = " child_pid;\toffset:";
	KSYM_AUTO(ksym_blob_free) struct ksym_blob format = { 0 };
	const char *at;

	KSYM_TRY(ksym_tracepoint_load(tracefs, tracepoints[KSYM_ON_FORK], "format", &format));
	at = memmem(format.data, format.size, field, strlen(field));
	if (!at)
		return ksym_error_new("%s has no field child_pid", tracepoints[KSYM_ON_FORK]);
	*offset = (int16_t)strtol(at + strlen(field), NULL, 10);
	return NULL;
}

static void find_namespace(struct ksym_string_setup *setup)
{
	struct stat info;

	if (stat("/proc/self/ns/pid", &info) || info.st_ino == INITIAL_PID_NAMESPACE)
		return;
	/* The helper wants the kernel's own encoding of a device. */
	setup->namespace_device = (uint64_t)major(info.st_dev) << 20 | minor(info.st_dev);
	setup->namespace_inode = info.st_ino;
}

/* The event stays disabled: a tracepoint's programs run for every task all the same. */
static struct ksym_error *attach(struct ksym_syscall_strings *strings,
				 const struct ksym_events *events, enum ksym_string_program which)
{
	struct perf_event_attr attr = { PERF_TYPE_TRACEPOINT, PERF_ATTR_SIZE_VER7, .disabled = 1 };
	KSYM_AUTO(ksym_vec_free) struct ksym_bpf_code code = { 0 };
	KSYM_AUTO(ksym_closep) int program = -1;
	uint64_t id;
	int refusal;

	KSYM_TRY_ALLOC(ksym_string_program_assemble(which, &strings->setup, &code));
	/* The kernel lets a program read memory only under a licence that the GPL admits. */
	program = bpf_prog_load(BPF_PROG_TYPE_TRACEPOINT, "ksym_strings", "Dual MIT/GPL", code.at,
				code.len, NULL);
	if (program < 0)
		return ksym_error_os(errno, "cannot load the BPF program for %s",
				     tracepoints[which]);
	KSYM_TRY(ksym_tracepoint_id(events->tracefs.text, tracepoints[which], &id));
	attr.config = id;
	refusal = ksym_event_fds_open_one(&strings->attachments, events->system, attr, 0, -1, -1);
	if (refusal ||
	    ioctl(ksym_vec_last(&strings->attachments)->fd, PERF_EVENT_IOC_SET_BPF, program))
		return ksym_error_os(refusal ?: errno, "cannot attach a BPF program to %s",
				     tracepoints[which]);
	return NULL;
}

struct ksym_error *ksym_syscall_strings_new(struct ksym_events *events, const char *event_name,
					    const struct ksym_string_args *calls,
					    struct ksym_syscall_strings **out)
{
	KSYM_AUTO(ksym_syscall_strings_freep)
	struct ksym_syscall_strings *strings = calloc(1, sizeof(*strings));
	struct ksym_event *event;
	struct utsname kernel;

	KSYM_TRY_ALLOC(strings);
	strings->setup.has_syscall_work = uname(&kernel) || strverscmp(kernel.release, "5.11") >= 0;
	memset(strings->setup.maps, -1, sizeof(strings->setup.maps));
	memcpy(strings->calls, calls, sizeof(strings->calls));
	find_namespace(&strings->setup);
	KSYM_TRY(find_child_pid(events->tracefs.text, &strings->setup.child_pid_offset));
	KSYM_TRY(create_maps(strings->setup.maps));
	for (unsigned int i = 0; i < KSYM_STRING_PROGRAMS; i++)
		KSYM_TRY(attach(strings, events, i));

	strings->event = (uint32_t)events->list.len;
	KSYM_TRY(ksym_events_parse(events, "bpf-output"));
	event = ksym_vec_last(&events->list);
	event->name = event_name;
	event->is_cpu_wide = true;
	event->attr.sample_type |= PERF_SAMPLE_RAW;
	event->terms.no_inherit = true; /* a BPF map takes no inherited event */
	event->terms.period = 1;
	event->terms.call_graph.mode = KSYM_CALL_GRAPH_NONE;
	*out = KSYM_TAKE(strings);
	return NULL;
}

static struct ksym_error *update(const struct ksym_syscall_strings *strings,
				 enum ksym_string_map map, int key, const void *value)
{
	return bpf_map_update_elem(strings->setup.maps[map], &key, value, BPF_ANY)
		       ? ksym_error_os(errno, "cannot fill a BPF map")
		       : NULL;
}

struct ksym_error *ksym_syscall_strings_start(struct ksym_syscall_strings *strings,
					      const struct ksym_event_fds *counters,
					      const struct ksym_target *target)
{
	ksym_vec_for_each(counter, counters) {
		if (counter->event == strings->event)
			KSYM_TRY(update(strings, KSYM_MAP_OUTPUT, counter->cpu, &counter->fd));
	}
	ksym_vec_for_each(pid, target->is_workload ? &target->threads : &target->processes)
		KSYM_TRY(update(strings, KSYM_MAP_TARGETS, *pid, &(uint8_t){ 1 }));
	for (int i = 0; i < KSYM_STRING_CALLS; i++) {
		struct ksym_watched_call call = { strings->calls[i], target->is_cpu_wide };

		if (call.args.native || call.args.compat)
			KSYM_TRY(update(strings, KSYM_MAP_CALLS, i, &call));
	}
	return NULL;
}

void ksym_syscall_strings_free(struct ksym_syscall_strings *strings)
{
	if (!strings)
		return;
	ksym_event_fds_close(&strings->attachments);
	for (size_t i = 0; i < KSYM_STRING_MAPS; i++)
		ksym_closep(&strings->setup.maps[i]);
	free(strings);
}
