/* SPDX-License-Identifier: MIT */
/*
 * Replays a recording for a command: applies its side-band records to a timeline, and gives a
 * visitor the samples, with their threads and frames found.
 */
#ifndef KSYM_REPLAY_REPLAY_H
#define KSYM_REPLAY_REPLAY_H

#include "base/buf.h"
#include "kernel/kernel.h"
#include "perfdata/reader.h"
#include "replay/filter.h"
#include "replay/sample_log.h"
#include "tracepoint/tracepoint.h"

struct ksym_replay;

/* Takes the reader over, also on failure. `jobs` is the most threads to use. */
struct ksym_error *ksym_replay_new(struct ksym_perf_reader *reader,
				   const struct ksym_symbol_opts *symbol_opts, unsigned int jobs,
				   struct ksym_replay **out);
void ksym_replay_free(struct ksym_replay *replay);
KSYM_DEFINE_CLEANUP(struct ksym_replay, ksym_replay_free);

const struct ksym_perf_header *ksym_replay_header(const struct ksym_replay *replay);
const struct ksym_symbol_opts *ksym_replay_symbol_opts(const struct ksym_replay *replay);
const char *ksym_replay_path(const struct ksym_replay *replay);
struct ksym_tracepoints *ksym_replay_tracepoints(const struct ksym_replay *replay);
unsigned int ksym_replay_jobs(const struct ksym_replay *replay);

enum ksym_order {
	/* On every worker at once, in no order. Frames come unnamed, to be named at the end. */
	KSYM_ORDER_ANY,
	/* On every worker at once, each with a run of samples. Text is emitted in time order. */
	KSYM_ORDER_TEXT,
	/* In time order, on the calling thread alone. Only `emit` may run beside it. */
	KSYM_ORDER_SERIAL,
};

/* What tells two samples apart, besides their event and their frames. */
enum ksym_sample_detail {
	KSYM_BY_COMM = 1 << 0,
	KSYM_BY_PID = 1 << 1,
	KSYM_BY_TID = 1 << 2,
	KSYM_BY_CPU = 1 << 3,
};

struct ksym_count {
	uint64_t samples, period;
};

static inline void ksym_count_add(struct ksym_count *sum, struct ksym_count more)
{
	sum->samples += more.samples;
	sum->period += more.period;
}

/* For a count that other threads add to as well. */
static inline void ksym_count_add_shared(struct ksym_count *sum, struct ksym_count more)
{
	__atomic_fetch_add(&sum->samples, more.samples, __ATOMIC_RELAXED);
	__atomic_fetch_add(&sum->period, more.period, __ATOMIC_RELAXED);
}

/* The thread that a visitor runs on. */
struct ksym_worker {
	unsigned int number;  /* below ksym_replay_jobs(), to index the visitor's own state by */
	struct ksym_buf text; /* for `emit`, in the two ordered modes */
	struct ksym_count *count; /* see the visitor's `counts` */
};

struct ksym_visitor {
	enum ksym_order order;
	struct ksym_filter filter;
	unsigned int max_depth; /* the most frames of a call chain that are wanted; 0: none */
	/* Makes all unmapped addresses one frame: frame-pointer walks yield many that are junk. */
	bool merges_unmapped;
	/* It keeps no name from one batch to the next, so a pipe's JIT maps may be read again. */
	bool follows_jit_maps;
	/*
	 * Without filters for tasks or code: samples and records may come without `comm`, `leaf`
	 * and call chain. The visitor finds those that it needs with the ksym_worker_*() functions.
	 */
	bool is_lazy;
	/* With `is_lazy`: the host's kernel is not loaded, and to locate an address in it fails. */
	bool ignores_kernel;
	/*
	 * For KSYM_ORDER_ANY: `sample` only counts, by event, frames and `counts_by`, and sets the
	 * worker's `count` to the counter that it used. The sample cache then adds equal samples to
	 * that counter atomically, without calling `sample`. For the totals and the statistics of
	 * missing names, the caller gives the counts to ksym_replay_count_leaf() afterwards.
	 */
	bool counts;
	unsigned int counts_by; /* enum ksym_sample_detail */
	/* Optional, with `counts`: one for each job, to which every counted sample is added. */
	struct ksym_sample_log *logs;
	void *context;

	/* In the two ordered modes, the sample's frames are named. Only this one is required. */
	struct ksym_error *(*sample)(void *context, struct ksym_worker *worker,
				     const struct ksym_sample *sample);
	/* A sample in the time and on a CPU that is wanted, which the rest of the filter drops. */
	struct ksym_error *(*skipped)(void *context, struct ksym_worker *worker,
				      const struct ksym_perf_sample *sample);
	/* In the ordered modes: the kernel's other records, among the samples. */
	struct ksym_error *(*sideband)(void *context, struct ksym_worker *worker,
				       const struct ksym_perf_sideband *record, const char *comm);
	struct ksym_error *(*emit)(void *context, const char *text, size_t size);
	/*
	 * Called while no worker runs: before the first sample and, from a pipe, after each batch.
	 * The header then has the events of the samples that follow. An error ends the replay.
	 */
	struct ksym_error *(*between)(void *context);
	/* From a pipe, while no worker runs: the next read may block. An error ends the replay. */
	struct ksym_error *(*wait)(void *context);
	/* Called periodically, by one thread at a time; never for a pipe. */
	void (*progress)(void *context, uint64_t done, uint64_t total);
};

#define KSYM_WHOLE_CHAIN UINT32_MAX

/* Gives the visitor every sample that its filter wants. A pipe can be replayed only once. */
struct ksym_error *ksym_replay_run(struct ksym_replay *replay, const struct ksym_visitor *visitor);

/* Makes the first pass over a file now, for a caller that needs its totals or times in advance. */
struct ksym_error *ksym_replay_scan(struct ksym_replay *replay, const struct ksym_visitor *visitor);
/* Whether that pass is over. A pipe has none. */
bool ksym_replay_is_scanned(const struct ksym_replay *replay);
/* After ksym_replay_scan(): parses a filter, and checks that the recording can serve it. */
struct ksym_error *ksym_replay_matcher(const struct ksym_replay *replay,
				       const struct ksym_filter *filter, struct ksym_matcher *out);

/* Names every frame so far, on every core, and returns how many frames there are. */
struct ksym_error *ksym_replay_name_frames(struct ksym_replay *replay, size_t *count);
/* While no worker runs. */
struct ksym_frame *ksym_replay_frame(const struct ksym_replay *replay, uint32_t id);

/* From a visitor: the named frame for another address of this sample, such as a call site. */
struct ksym_error *ksym_worker_locate(struct ksym_worker *worker, const struct ksym_sample *sample,
				      enum ksym_mode mode, uint64_t address, bool is_caller,
				      struct ksym_frame **out);

/* From a visitor: the name of any thread at this sample's time. */
struct ksym_error *ksym_worker_comm(struct ksym_worker *worker, int32_t tid, const char **out);
/* From a visitor without `max_depth`: finds the call chain of a copy of this sample. */
struct ksym_error *ksym_worker_locate_chain(struct ksym_worker *worker, struct ksym_sample *sample,
					    unsigned int max_depth);
/* The same for an address that may be the kernel's or the process's, such as a branch's. */
struct ksym_error *ksym_worker_locate_code(struct ksym_worker *worker,
					   const struct ksym_sample *sample, uint64_t address,
					   struct ksym_frame **out);

/*
 * From a visitor, in any order: the variable at a data address of this sample, in its kernel or its
 * process at its time. space/data.h adds the member, and has the text form.
 */
struct ksym_error *ksym_worker_name_data(struct ksym_worker *worker,
					 const struct ksym_sample *sample, uint64_t address,
					 struct ksym_data_result *out);

/*
 * From a visitor: a number that two samples share only if the host's kernel has the same code and
 * variables at the times of both. 0 if that is not known, as in a pipe or before any lookup.
 */
uint64_t ksym_worker_kernel_generation(const struct ksym_worker *worker,
				       const struct ksym_sample *sample);

/* The host's kernel (`vmm_pid` -1) or a guest's. Reads the whole recording if need be. */
struct ksym_error *ksym_replay_kernel(struct ksym_replay *replay, int32_t vmm_pid,
				      struct ksym_kernel **out);
/* The VMM pids of the guests seen so far, in rising order. */
const int32_t *ksym_replay_guests(const struct ksym_replay *replay, size_t *count);
/* The images of user code seen so far, in the order of their first maps. */
struct ksym_image *const *ksym_replay_user_images(const struct ksym_replay *replay, size_t *count);

struct ksym_totals {
	uint64_t samples;      /* that the last replay gave its visitor */
	uint64_t lost_samples; /* by the LOST and LOST_SAMPLES records */
	uint64_t lost_chunks;  /* the number of LOST records */
	uint64_t malformed;    /* records that could not be decoded */
};

struct ksym_totals ksym_replay_totals(const struct ksym_replay *replay);

/* The samples of the last replay whose own address lay in one image and has one reason. */
struct ksym_miss_stat {
	struct ksym_image *image;
	enum ksym_mode mode;
	enum ksym_reason reason; /* KSYM_REASON_NONE for those with a name */
	uint64_t samples;
	enum ksym_trust trust; /* of the image's symbols; KSYM_TRUST_NONE if it has none */
};

KSYM_DEFINE_VEC(ksym_miss_stats, struct ksym_miss_stat);

/* After a replay with `counts`, on any worker: that many samples had this named leaf. */
struct ksym_error *ksym_replay_count_leaf(struct ksym_replay *replay, unsigned int worker,
					  const struct ksym_frame *leaf, uint64_t samples);
/* While no worker runs. The most samples come first; the caller frees the vector. */
struct ksym_error *ksym_replay_miss_stats(struct ksym_replay *replay, struct ksym_miss_stats *out);
/* The same for the tracepoint fields that were counted. `samples` is a number of fields. */
struct ksym_error *ksym_replay_field_stats(struct ksym_replay *replay, struct ksym_miss_stats *out);

#endif
