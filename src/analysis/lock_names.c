// SPDX-License-Identifier: MIT
/* The kinds of kernel lock, a lock's name, and the first frame outside the locking code. */
#include <fnmatch.h>

#include "analysis/lock.h"
#include "base/escape.h"
#include "space/data.h"

/* The flags of lock:contention_begin. */
enum {
	SPIN = 1 << 0,
	READ = 1 << 1,
	WRITE = 1 << 2,
	RT = 1 << 3,
	PER_CPU = 1 << 4,
	MUTEX = 1 << 5,
};

const char *const ksym_lock_access_names[KSYM_LOCK_TYPES] = {
	"unknown",    "semaphore",  "spinlock", "rwlock:R",    "rwlock:W",
	"rwsem:R",    "rwsem:W",    "rt-mutex", "rwlock-rt:R", "rwlock-rt:W",
	"pcpu-sem:R", "pcpu-sem:W", "mutex",	"mutex:spin",
};

const char *const ksym_lock_kind_names[KSYM_LOCK_TYPES] = {
	"unknown",  "semaphore", "spinlock",  "rwlock",	      "rwlock",	      "rwsem", "rwsem",
	"rt-mutex", "rwlock-rt", "rwlock-rt", "percpu-rwsem", "percpu-rwsem", "mutex", "mutex-spin",
};

enum ksym_lock_type ksym_lock_type_of(uint64_t flags)
{
	static const uint8_t types[2 * MUTEX] = {
		[0] = KSYM_LOCK_SEMAPHORE,
		[SPIN] = KSYM_LOCK_SPINLOCK,
		[SPIN | READ] = KSYM_LOCK_RWLOCK_READ,
		[SPIN | WRITE] = KSYM_LOCK_RWLOCK_WRITE,
		[READ] = KSYM_LOCK_RWSEM_READ,
		[WRITE] = KSYM_LOCK_RWSEM_WRITE,
		[RT] = KSYM_LOCK_RT_MUTEX,
		[RT | READ] = KSYM_LOCK_RT_RWLOCK_READ,
		[RT | WRITE] = KSYM_LOCK_RT_RWLOCK_WRITE,
		[PER_CPU | READ] = KSYM_LOCK_PER_CPU_READ,
		[PER_CPU | WRITE] = KSYM_LOCK_PER_CPU_WRITE,
		[MUTEX] = KSYM_LOCK_MUTEX,
		[MUTEX | SPIN] = KSYM_LOCK_MUTEX_SPIN,
	};

	return flags < ARRAY_SIZE(types) ? types[flags] : KSYM_LOCK_UNKNOWN;
}

/* `word` is the first `len` bytes of `name`, and one of `ends` or nothing follows them there. */
static bool is_start_of(const char *name, const char *word, size_t len, const char *ends)
{
	return name && strncmp(name, word, len) == 0 && strchr(ends, name[len]);
}

struct ksym_error *ksym_lock_types_parse(const char *list, unsigned int *types)
{
	ksym_for_each_word(word, len, list) {
		unsigned int named = 0;

		for (unsigned int i = 0; i < KSYM_LOCK_TYPES; i++) {
			if (is_start_of(ksym_lock_access_names[i], word, len, ":") ||
			    is_start_of(ksym_lock_kind_names[i], word, len, ""))
				named |= 1U << i;
		}
		if (!named)
			return ksym_error_new(
				"'%.*s' is no type of lock; there are spinlock, mutex, mutex:spin, semaphore, "
				"rt-mutex, and rwlock, rwsem, rwlock-rt and pcpu-sem with an optional :R or :W",
				(int)len, word);
		*types |= named;
	}
	return NULL;
}

static bool is_listed(const struct ksym_lock *lock, const char *list)
{
	ksym_for_each_word(word, len, list) {
		char *end;

		if ((strtoull(word, &end, 16) == lock->data.address && end == word + len) ||
		    is_start_of(lock->data.symbol, word, len, "") ||
		    is_start_of(lock->data.member, word, len, ".[") ||
		    is_start_of(lock->name, word, len, " ") ||
		    is_start_of(lock->class_name, word, len, ""))
			return true;
	}
	return false;
}

static struct ksym_error *take_text(struct ksym_lock_names *names, struct ksym_buf *text,
				    const char **out)
{
	*out = ksym_strings_intern(&names->strings, ksym_buf_string(text), text->len);
	KSYM_TRY_ALLOC(*out && !text->failed);
	text->len = 0;
	return NULL;
}

/* "table[3].lock" becomes "table[].lock". */
static void drop_indexes(struct ksym_buf *text)
{
	size_t kept = 0;
	bool in_index = false;

	for (size_t i = 0; i < text->len; i++) {
		in_index &= text->data[i] != ']';
		if (!in_index)
			text->data[kept++] = text->data[i];
		in_index |= text->data[i] == '[';
	}
	text->len = kept;
}

static struct ksym_error *describe(struct ksym_lock_names *names, struct ksym_lock *lock)
{
	/* A structure may start with a lock, and a lock starts with members of its own. */
	static const char *const lock_types[] = {
		"spinlock_t",
		"struct spinlock",
		"raw_spinlock_t",
		"struct raw_spinlock",
		"arch_spinlock_t",
		"struct qspinlock",
		"rqspinlock_t",
		"rwlock_t",
		"struct rwlock",
		"arch_rwlock_t",
		"struct mutex",
		"struct ww_mutex",
		"struct rw_semaphore",
		"struct semaphore",
		"struct percpu_rw_semaphore",
		"struct rt_mutex",
		"struct rt_mutex_base",
		"struct lockdep_map",
		NULL,
	};
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	KSYM_TRY(ksym_data_add_typed_pointee(&lock->data, lock_types));
	if (lock->class_name)
		ksym_buf_put_printable(&text, lock->class_name);
	else
		ksym_data_put(&text, &lock->data, KSYM_DATA_CPU);
	KSYM_TRY(take_text(names, &text, &lock->name));

	lock->group = lock->name;
	if (!lock->class_name && lock->data.symbol) {
		ksym_data_put(&text, &lock->data, 0);
		drop_indexes(&text);
		KSYM_TRY(take_text(names, &text, &lock->group));
	}
	lock->is_wanted = !names->wanted || is_listed(lock, names->wanted);
	return NULL;
}

static KSYM_NOINLINE struct ksym_error *find_lock(struct ksym_lock_names *names,
						  struct ksym_worker *worker,
						  const struct ksym_sample *sample,
						  uint64_t address, struct ksym_bytes class_name,
						  const struct ksym_lock **out)
{
	struct ksym_lock found, *lock;
	uint64_t hash = ksym_hash_u64(address);

	found.class_name = NULL;
	KSYM_TRY(ksym_worker_name_data(worker, sample, address, &found.data));
	if (class_name.size) {
		const char *name = (const char *)class_name.data;

		found.class_name =
			ksym_strings_intern(&names->strings, name, strnlen(name, class_name.size));
		KSYM_TRY_ALLOC(found.class_name);
	}
	/* Another module, or another object, may come to the same address. */
	hash = ksym_hash_mix(hash, (uintptr_t)found.data.symbol ^ (uintptr_t)found.class_name);
	ksym_index_for_each(*out, &names->locks, hash) {
		if ((*out)->data.address == address && (*out)->data.symbol == found.data.symbol &&
		    (*out)->class_name == found.class_name)
			return NULL;
	}
	*out = lock = ksym_arena_copy(&names->strings.arena, &found, sizeof(found));
	KSYM_TRY_ALLOC(lock && ksym_index_add(&names->locks, hash, lock));
	return describe(names, lock);
}

struct ksym_error *ksym_lock_find(struct ksym_lock_names *names, struct ksym_worker *worker,
				  const struct ksym_sample *sample, uint64_t address,
				  struct ksym_bytes class_name, const struct ksym_lock **out)
{
	struct ksym_recent_lock *recent =
		&names->recent[(address * KSYM_GOLDEN_RATIO_64 >> 32) % ARRAY_SIZE(names->recent)];
	/* A lower address may be a process's. */
	uint64_t generation = address >> 63 && !class_name.size
				      ? ksym_worker_kernel_generation(worker, sample)
				      : 0;

	if (unlikely(!generation || recent->kernel_generation != generation ||
		     recent->address != address)) {
		KSYM_TRY(find_lock(names, worker, sample, address, class_name, out));
		*recent = (struct ksym_recent_lock){ address, generation, *out };
	}
	*out = recent->lock;
	return NULL;
}

static bool matches_any(const char *name, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, name, 0) != 0)
		patterns++;
	return *patterns;
}

static bool note_start(void *start, struct ksym_image *image KSYM_UNUSED,
		       const struct ksym_symbol *symbol)
{
	*(uint64_t *)start = symbol->start;
	return false;
}

static struct ksym_error *find_section(struct ksym_image *image, const char *start, const char *end,
				       struct ksym_interval *out)
{
	*out = (struct ksym_interval){ UINT64_MAX, 0 };
	KSYM_TRY(ksym_image_each_symbol(image, start, note_start, &out->first));
	return ksym_image_each_symbol(image, end, note_start, &out->last);
}

struct ksym_error *ksym_lock_is_debug_kernel(struct ksym_worker *worker,
					     const struct ksym_sample *sample, bool *out)
{
	uint64_t start = UINT64_MAX;
	struct ksym_frame *frame;

	KSYM_TRY(ksym_worker_locate(worker, sample, KSYM_MODE_KERNEL, sample->fields.ip, false,
				    &frame));
	if (frame->name)
		KSYM_TRY(ksym_image_each_symbol(frame->location.image, "mutex_lock_nested",
						note_start, &start));
	*out = start != UINT64_MAX;
	return NULL;
}

static bool is_in_section(struct ksym_interval section, const struct ksym_frame *frame)
{
	return section.first <= frame->location.offset && frame->location.offset < section.last;
}

/*
 * The kernel keeps spinlocks in .spinlock.text, and sleeping locks in .sched.text beside the
 * scheduler. Names cover the rest, and symbol tables that lack the sections' bounds.
 */
static struct ksym_error *is_locking_code(struct ksym_lock_names *names,
					  const struct ksym_frame *frame, bool *out)
{
	static const char *const locking[] = {
		"*queued_spin_*",
		"queued_read_lock*",
		"queued_write_lock*",
		"raw_spin_*",
		"raw_res_spin_*",
		"raw_read_*lock*",
		"raw_write_*lock*",
		"do_raw_*lock*",
		"arch_spin_*",
		"arch_*_lock_wait",
		"spin_lock*",
		"mutex_*",
		"ww_mutex_*",
		"rt_mutex_*lock*",
		"*_rt_mutex",
		"rt_spin_*",
		"rt_read_*lock*",
		"rt_write_*lock*",
		"rtlock_*",
		"rwbase_*",
		"rwsem_*",
		"osq_*",
		"down",
		"down.*",
		"down_read*",
		"down_write*",
		"down_common*",
		"down_interruptible*",
		"down_killable*",
		"down_timeout*",
		"down_trylock*",
		"downgrade_write*",
		"up",
		"up.*",
		"up_read*",
		"up_write*",
		"percpu_down_*",
		"percpu_up_*",
		"percpu_rwsem_*",
		"atomic_dec_and_*lock*",
		"refcount_dec_and_*lock*",
		"lock_acquire*",
		"lock_contended*",
		"lock_release*",
		"trace_contention_*",
		"traceiter_*",
		"perf_trace_*",
		NULL,
	};
	static const char *const scheduling[] = { "*sched*",  "*wait_*", "*_wait",  "*nanosleep*",
						  "*nsleep*", "usleep*", "*yield*", NULL };
	struct ksym_image *image = frame->location.image;
	const char *name = frame->answer.symbol;

	*out = false;
	if (image->kind != KSYM_IMAGE_KERNEL || !name)
		return NULL;
	if (names->vmlinux != image) {
		KSYM_TRY(find_section(image, "__lock_text_start", "__lock_text_end",
				      &names->lock_text));
		KSYM_TRY(find_section(image, "__sched_text_start", "__sched_text_end",
				      &names->sched_text));
		names->vmlinux = image;
	}
	name += strspn(name, "_.");
	*out = matches_any(name, locking) || is_in_section(names->lock_text, frame) ||
	       (is_in_section(names->sched_text, frame) && !matches_any(name, scheduling));
	return NULL;
}

enum role {
	ROLE_UNKNOWN,
	ROLE_LOCKING,
	ROLE_CALLER
};

static struct ksym_error *find_role(struct ksym_lock_names *names, const struct ksym_frame *frame)
{
	bool is_locking;

	while (names->roles.len <= frame->id)
		KSYM_TRY_ALLOC(ksym_vec_push(&names->roles, ROLE_UNKNOWN));
	KSYM_TRY(is_locking_code(names, frame, &is_locking));
	names->roles.at[frame->id] = is_locking ? ROLE_LOCKING : ROLE_CALLER;
	return NULL;
}

struct ksym_error *ksym_lock_find_caller(struct ksym_lock_names *names, struct ksym_worker *worker,
					 struct ksym_sample *sample)
{
	/* The first frame holds the tracepoint, so it is locking code whatever its name. */
	for (uint32_t i = 1; i < sample->depth && sample->frames[i]->mode == KSYM_MODE_KERNEL;
	     i++) {
		struct ksym_frame *frame = sample->frames[i];

		if (unlikely(frame->id >= names->roles.len || !names->roles.at[frame->id]))
			KSYM_TRY(find_role(names, frame));
		if (names->roles.at[frame->id] == ROLE_CALLER) {
			sample->leaf = frame;
			sample->frames += i;
			sample->addresses += i;
			sample->depth -= i;
			return NULL;
		}
	}
	sample->depth = 0;
	return ksym_worker_locate(worker, sample, KSYM_MODE_KERNEL, 0, false, &sample->leaf);
}

void ksym_lock_names_free(struct ksym_lock_names *names)
{
	ksym_index_free(&names->locks);
	ksym_strings_free(&names->strings);
	ksym_vec_free(&names->roles);
}
