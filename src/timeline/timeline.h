/* SPDX-License-Identifier: MIT */
/*
 * A host, its guests and its tasks over time, built from side-band records. It reads no recording:
 * replay/ feeds it from one, and any other source of decoded records will do.
 *
 * One thread adds records, in time order. Between those calls, any number may look up any time.
 */
#ifndef KSYM_TIMELINE_TIMELINE_H
#define KSYM_TIMELINE_TIMELINE_H

#include "perfdata/piece.h"
#include "timeline/machines.h"
#include "timeline/sample.h"
#include "timeline/tasks.h"
#include "user/user.h"

struct ksym_timeline {
	struct ksym_machines machines;
	struct ksym_tasks tasks;
	struct ksym_user_images *user_images;
	uint64_t first_loss; /* the time from which records may be missing */
	/* The images of addresses outside every map, one for each reason. */
	struct ksym_nameless_image unmapped, unrecorded, guest_user;
	/* ":TID", for threads that no record names. */
	pthread_mutex_t tid_comms_lock;
	struct ksym_strings tid_comms;
};

/* Free the timeline even if this fails. */
struct ksym_error *ksym_timeline_init(struct ksym_timeline *timeline,
				      const struct ksym_symbol_opts *symbol_opts,
				      const struct ksym_kernel_facts *kernel,
				      const struct ksym_user_facts *user);
void ksym_timeline_free(struct ksym_timeline *timeline);

/* Whether ksym_timeline_apply() has a use for records of a type. */
static inline bool ksym_timeline_wants(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
	       type == PERF_RECORD_EXIT || type == PERF_RECORD_KSYMBOL ||
	       type == PERF_RECORD_BPF_EVENT;
}

/* `time` is the record's own or, for records without time stamps, any rising number. */
struct ksym_error *ksym_timeline_apply(struct ksym_timeline *timeline, uint64_t time,
				       const struct ksym_perf_sideband *record);
/* Build ids and pieces have no time, and may come before or after the maps that they describe. */
struct ksym_error *ksym_timeline_add_build_id(struct ksym_timeline *timeline,
					      const struct ksym_perf_build_id *entry);
struct ksym_error *ksym_timeline_add_piece(struct ksym_timeline *timeline,
					   const struct ksym_piece *piece);

/* Once each: the user files before any map is applied, and the kernel after the modules' maps. */
struct ksym_error *ksym_timeline_add_simpleperf_files(struct ksym_timeline *timeline,
						      const struct ksym_simpleperf *simpleperf);
struct ksym_error *ksym_timeline_add_simpleperf_kernel(struct ksym_timeline *timeline,
						       const struct ksym_simpleperf *simpleperf);

/* What an MMAP record of a process says. */
struct ksym_user_map ksym_user_map_of(const struct ksym_perf_sideband *mmap);

/* A thread's name at `time`. Equal names are equal pointers. */
struct ksym_error *ksym_timeline_comm(struct ksym_timeline *timeline, int32_t tid, uint64_t time,
				      const char **out);

/* An address space as it stood when a sample was taken: a kernel, a process, or neither. */
struct ksym_addr_context {
	uint64_t key;	/* for caches: a kernel's epoch, or a process's layout */
	uint32_t owner; /* for caches: the machine's number, or whether maps may be missing */
	uint8_t mode;	/* enum ksym_mode */
	const struct ksym_kernel *kernel;
	const struct ksym_layout *layout;
	const struct ksym_region *last_region;
	struct ksym_image *missing;   /* the image of an address outside the layout */
	struct ksym_image *inherited; /* of the generated code from before a fork, or NULL */
};

/*
 * The address space in which a sample's addresses of one mode are looked up. `*last_guest` is the
 * caller's cache, which saves a lock. Set it to NULL at first, and after adding records.
 */
struct ksym_error *ksym_timeline_context(struct ksym_timeline *timeline,
					 const struct ksym_perf_sample *sample, enum ksym_mode mode,
					 uint64_t time, struct ksym_machine **last_guest,
					 struct ksym_addr_context *out);

/* For a context without a kernel; use ksym_kernel_locate() for the others. */
static inline struct ksym_location ksym_addr_context_locate(struct ksym_addr_context *context,
							    uint64_t address)
{
	const struct ksym_region *region = context->last_region;

	if (!region || address < region->start || address >= region->end)
		region = context->last_region = ksym_layout_find(context->layout, address);
	if (unlikely(context->inherited) && region && region->image->kind == KSYM_IMAGE_JIT)
		return (struct ksym_location){
			ksym_user_image_in_child(context->inherited, region->image), address
		};
	return region ? ksym_region_locate(region, address)
		      : (struct ksym_location){ context->missing, address };
}

#endif
