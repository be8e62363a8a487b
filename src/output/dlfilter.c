// SPDX-License-Identifier: MIT
#include "output/dlfilter.h"

#include <dlfcn.h>
#include <unistd.h>

#include "replay/lines.h"
#include "symtab/arch.h"

/* These three have the layouts that perf-dlfilter(1) documents. */

struct abi_sample {
	uint32_t size;
	uint16_t ins_lat, retire_lat;
	uint64_t ip;
	int32_t pid, tid;
	uint64_t time, addr, id, stream_id, period, weight, transaction, instructions, cycles;
	int32_t cpu;
	uint32_t branch_flags;
	uint64_t data_src, phys_addr, data_page_size, code_page_size, cgroup;
	uint8_t cpumode, addr_has_symbol;
	uint16_t misc;
	uint32_t raw_size;
	const void *raw;
	uint64_t branch_count;
	const void *branches;
	uint64_t chain_length;
	const void *chain;
	const char *event;
	int32_t machine_pid, vcpu;
};

struct abi_location {
	uint32_t size, offset;
	const char *symbol;
	uint64_t address, symbol_start, symbol_end;
	const char *dso;
	uint8_t binding, is_64_bit, is_kernel;
	uint32_t build_id_size;
	const uint8_t *build_id;
	uint8_t is_filtered;
	const char *comm;
	void *reserved;
};

struct abi_functions {
	const struct abi_location *(*resolve_ip)(struct ksym_dlfilter *);
	const struct abi_location *(*resolve_addr)(struct ksym_dlfilter *);
	const char **(*args)(struct ksym_dlfilter *, int *);
	int32_t (*resolve_address)(struct ksym_dlfilter *, uint64_t, struct abi_location *);
	const uint8_t *(*insn)(struct ksym_dlfilter *, uint32_t *);
	const char *(*srcline)(struct ksym_dlfilter *, uint32_t *);
	const struct perf_event_attr *(*attr)(struct ksym_dlfilter *);
	int32_t (*object_code)(struct ksym_dlfilter *, uint64_t, void *, uint32_t);
	void (*al_cleanup)(struct ksym_dlfilter *, struct abi_location *);
};

typedef int filter_fn(void *data, const struct abi_sample *sample, struct ksym_dlfilter *context);

struct ksym_dlfilter {
	const char *path, **args;
	size_t arg_count;
	struct ksym_replay *replay;
	void *library, *data;
	filter_fn *early, *late;

	/* During a call for a sample. */
	struct ksym_worker *worker;
	const struct ksym_sample *sample;
	struct abi_location ip, addr;
	struct ksym_error *err; /* the first of the functions that the filter called */
};

static bool succeeds(struct ksym_dlfilter *filter, struct ksym_error *err)
{
	if (filter->err)
		ksym_error_free(err);
	else
		filter->err = err;
	return !filter->err;
}

static struct ksym_frame *locate(struct ksym_dlfilter *filter, uint64_t address)
{
	struct ksym_frame *frame = NULL;

	return filter->sample && succeeds(filter,
					  ksym_worker_locate_code(filter->worker, filter->sample,
								  address, &frame))
		       ? frame
		       : NULL;
}

static struct abi_location describe(const struct ksym_dlfilter *filter,
				    const struct ksym_frame *frame)
{
	const char *machine = ksym_replay_header(filter->replay)->machine;
	const struct ksym_image *image = frame->location.image;
	uint64_t start = frame->name ? frame->address - frame->answer.offset : 0;

	return (struct abi_location){
		.size = sizeof(struct abi_location),
		.offset = frame->name ? (uint32_t)frame->answer.offset : 0,
		.symbol = frame->name,
		.address = frame->address,
		.symbol_start = start,
		.symbol_end = frame->name ? start + frame->answer.size : 0,
		.dso = image->kind == KSYM_IMAGE_UNKNOWN ? NULL : image->path,
		.is_64_bit = ksym_arch_from_uname(machine ?: "")->address_bits == 64,
		.is_kernel =
			frame->mode == KSYM_MODE_KERNEL || frame->mode == KSYM_MODE_GUEST_KERNEL,
		.build_id_size = image->build_id.size,
		.build_id = image->build_id.size ? image->build_id.bytes : NULL,
	};
}

static const struct abi_location *resolve_ip(struct ksym_dlfilter *filter)
{
	if (!filter->sample)
		return NULL;
	filter->ip = describe(filter, filter->sample->leaf);
	filter->ip.comm = filter->sample->comm;
	return &filter->ip;
}

static bool addr_has_symbol(const struct ksym_perf_sample *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;

	return (attr->sample_type & PERF_SAMPLE_ADDR) && ksym_attr_is_page_fault(attr);
}

static const struct abi_location *resolve_addr(struct ksym_dlfilter *filter)
{
	const struct ksym_frame *frame = filter->sample && addr_has_symbol(&filter->sample->fields)
						 ? locate(filter, filter->sample->fields.addr)
						 : NULL;

	if (!frame)
		return NULL;
	filter->addr = describe(filter, frame);
	return &filter->addr;
}

static const char **get_args(struct ksym_dlfilter *filter, int *count)
{
	if (count)
		*count = (int)filter->arg_count;
	return filter->args;
}

/* A filter that was built for an older perf passes a shorter structure. */
static int32_t resolve_address(struct ksym_dlfilter *filter, uint64_t address,
			       struct abi_location *out)
{
	const struct ksym_frame *frame = out ? locate(filter, address) : NULL;
	struct abi_location location;

	if (!frame)
		return -1;
	location = describe(filter, frame);
	location.size = out->size;
	memcpy(out, &location, KSYM_MIN(sizeof(location), (size_t)out->size));
	return 0;
}

/* ksym has no decoder to tell an instruction's length; object_code() gives its bytes. */
static const uint8_t *get_instruction(struct ksym_dlfilter *filter KSYM_UNUSED, uint32_t *length)
{
	if (length)
		*length = 0;
	return NULL;
}

static const char *get_source_line(struct ksym_dlfilter *filter, uint32_t *number)
{
	const struct ksym_lines *lines = NULL;

	if (!filter->sample || !number ||
	    !succeeds(filter, ksym_frame_lines(filter->replay, filter->sample->leaf, &lines)) ||
	    !lines->count)
		return NULL;
	*number = lines->at[0].line;
	return lines->at[0].path;
}

static const struct perf_event_attr *get_attr(struct ksym_dlfilter *filter)
{
	return filter->sample ? &filter->sample->fields.event->attr : NULL;
}

static int32_t read_code(struct ksym_dlfilter *filter, uint64_t address, void *out, uint32_t size)
{
	const struct ksym_frame *frame = locate(filter, address);
	struct ksym_image_bytes code = { 0 };

	if (!frame ||
	    !succeeds(filter, ksym_error_only_nomem(ksym_image_read(
				      frame->location.image, frame->location.offset, &code))) ||
	    !code.bytes.size)
		return -1;
	size = (uint32_t)KSYM_MIN(code.bytes.size, (size_t)KSYM_MIN(size, (uint32_t)INT32_MAX));
	memcpy(out, code.bytes.data, size);
	return (int32_t)size;
}

/* A location owns nothing. */
static void release_location(struct ksym_dlfilter *filter KSYM_UNUSED,
			     struct abi_location *location KSYM_UNUSED)
{
}

static struct ksym_error *check_status(const struct ksym_dlfilter *filter, const char *function,
				       int status)
{
	return status < 0
		       ? ksym_error_new("%s: its %s() returned %d", filter->path, function, status)
		       : NULL;
}

static struct ksym_error *load(struct ksym_dlfilter *filter)
{
	/* dlopen() would not look in the current directory. */
	bool is_here = !strchr(filter->path, '/') && !access(filter->path, F_OK);
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s%s", is_here ? "./" : "", filter->path);
	struct abi_functions *functions;

	KSYM_TRY_ALLOC(path);
	filter->library = dlopen(path, RTLD_NOW);
	if (!filter->library)
		return ksym_error_new("cannot load the filter: %s", dlerror());
	filter->early = dlsym(filter->library, "filter_event_early");
	filter->late = dlsym(filter->library, "filter_event");
	if (!filter->early && !filter->late && !dlsym(filter->library, "start") &&
	    !dlsym(filter->library, "stop"))
		return ksym_error_new("%s: defines none of a filter's functions", filter->path);

	functions = dlsym(filter->library, "perf_dlfilter_fns");
	if (functions)
		*functions = (struct abi_functions){
			resolve_ip,	 resolve_addr, get_args,  resolve_address, get_instruction,
			get_source_line, get_attr,     read_code, release_location
		};
	return NULL;
}

struct ksym_error *ksym_dlfilter_start(const char *path, const char **args, size_t arg_count,
				       struct ksym_replay *replay, struct ksym_dlfilter **out)
{
	KSYM_AUTO(ksym_dlfilter_freep) struct ksym_dlfilter *filter = malloc(sizeof(*filter));
	int (*start)(void **data, struct ksym_dlfilter *context);

	KSYM_TRY_ALLOC(filter);
	*filter = (struct ksym_dlfilter){ path, args, arg_count, replay };
	if (ksym_replay_header(replay)->swap)
		return ksym_error_new("%s: has another byte order, which a filter cannot read",
				      ksym_replay_path(replay));
	KSYM_TRY(load(filter));
	start = dlsym(filter->library, "start");
	KSYM_TRY(check_status(filter, "start", start ? start(&filter->data, filter) : 0));
	*out = KSYM_TAKE(filter);
	return NULL;
}

bool ksym_dlfilter_is_early(const struct ksym_dlfilter *filter)
{
	return filter->early;
}

static struct abi_sample convert(const struct ksym_perf_sample *sample)
{
	return (struct abi_sample){
		.size = sizeof(struct abi_sample),
		.ins_lat = sample->ins_lat,
		.retire_lat = sample->retire_lat,
		.ip = sample->ip,
		.pid = sample->pid,
		.tid = sample->tid,
		.time = sample->time,
		.addr = sample->addr,
		.id = sample->id,
		.period = sample->period,
		.weight = sample->weight,
		.cpu = sample->cpu,
		.data_src = sample->data_src,
		.phys_addr = sample->phys_addr,
		.data_page_size = sample->data_page_size,
		.code_page_size = sample->code_page_size,
		.cgroup = sample->cgroup,
		.cpumode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK,
		.addr_has_symbol = addr_has_symbol(sample),
		.misc = sample->misc,
		.raw_size = (uint32_t)sample->raw.size,
		.raw = sample->raw.data,
		.branch_count = sample->branches.count / 3,
		.branches = sample->branches.data,
		.chain_length = sample->callchain.count,
		.chain = sample->callchain.data,
		.event = sample->event->name,
		.machine_pid = sample->machine_pid,
		.vcpu = -1,
	};
}

struct ksym_error *ksym_dlfilter_wants(struct ksym_dlfilter *filter, struct ksym_worker *worker,
				       const struct ksym_sample *sample, bool *out)
{
	const struct abi_sample converted = convert(&sample->fields);
	int early, late;

	filter->worker = worker;
	filter->sample = sample;
	early = filter->early ? filter->early(filter->data, &converted, filter) : 0;
	late = filter->late && !early ? filter->late(filter->data, &converted, filter) : 0;
	filter->sample = NULL;
	*out = !early && !late;
	return KSYM_TAKE(filter->err) ?: check_status(filter, "filter_event_early", early) ?:
		check_status(filter, "filter_event", late);
}

struct ksym_error *ksym_dlfilter_stop(struct ksym_dlfilter *filter)
{
	int (*stop)(void *data, struct ksym_dlfilter *context) = dlsym(filter->library, "stop");

	return check_status(filter, "stop", stop ? stop(filter->data, filter) : 0);
}

void ksym_dlfilter_free(struct ksym_dlfilter *filter)
{
	if (filter && filter->library)
		dlclose(filter->library);
	free(filter);
}
