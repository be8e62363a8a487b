// SPDX-License-Identifier: MIT
#include "user/live_jit.h"

#include "symtab/jit_map.h"
#include "user/process.h"
#include "user/stamp.h"

enum {
	/* This much of each end of what was read tells a rewritten map from a longer one. */
	SAMPLE_SIZE = 4096,
	PATH_SIZE = sizeof("/proc/2147483647/root/tmp/perf-2147483647.map"),
};

/* A file's time lags the wall clock by up to a tick. */
#define FILE_TIME_SLACK (KSYM_NSEC_PER_SEC / 100)

/* The lines from `start` up to the next part. */
struct part {
	uint64_t start;
	struct ksym_symtab *table;
	struct ksym_jit_remnants remnants;
};

/* The image's lock guards all of it. The image never counts as loaded. */
struct live_jit {
	struct ksym_image image;
	const struct ksym_symbol_opts *symbol_opts;
	int32_t pid;
	struct ksym_process_stat process;
	char owner[sizeof("[JIT] tid -2147483648")];

	char path[PATH_SIZE]; /* empty while no map is known */
	struct ksym_file_stamp stamp;
	uint64_t end, sample; /* of the whole lines that were read, and their hash */
	/* Each is over twice as long as the next, so there are few, and a line is seldom read
	 * again. */
	KSYM_VEC(struct part) parts;
	struct ksym_strings answers; /* copies of the strings that callers have */
};

static struct live_jit *jit_of(const struct ksym_image *image)
{
	return container_of(image, struct live_jit, image);
}

static void free_part(struct part *part)
{
	ksym_symtab_free(part->table);
	ksym_vec_free(&part->remnants);
}

static void drop_parts(struct live_jit *jit, size_t kept)
{
	while (jit->parts.len > kept)
		free_part(&jit->parts.at[--jit->parts.len]);
}

static void forget_map(struct live_jit *jit)
{
	drop_parts(jit, 0);
	jit->stamp = (struct ksym_file_stamp){ 0 };
	jit->end = 0;
}

static const char *keep(struct live_jit *jit, const char *text)
{
	return ksym_strings_intern(&jit->answers, text, strlen(text));
}

/* A later line covers an earlier one, since runtimes reuse their memory. */
static bool find_symbol(const struct live_jit *jit, uint64_t address, struct ksym_symbol *out)
{
	for (size_t i = jit->parts.len; i--;) {
		if (ksym_symtab_find(jit->parts.at[i].table, address, out)) {
			ksym_jit_symbol_restore(&jit->parts.at[i].remnants, out);
			return true;
		}
	}
	return false;
}

static struct ksym_error *name(struct ksym_image *image, uint64_t address,
			       struct ksym_answer *answer)
{
	struct live_jit *jit = jit_of(image);
	struct ksym_symbol symbol;
	bool has_memory = true;

	pthread_mutex_lock(&image->lock);
	if (find_symbol(jit, address, &symbol)) {
		*answer = (struct ksym_answer){ keep(jit, symbol.name), address - symbol.start,
						symbol.size, .source = keep(jit, jit->path),
						.trust = KSYM_TRUST_UNREFUTED };
		has_memory = answer->symbol && answer->source;
	} else {
		answer->reason = jit->parts.len ? KSYM_REASON_GAP : KSYM_REASON_NO_JIT_MAP;
	}
	pthread_mutex_unlock(&image->lock);
	KSYM_TRY_ALLOC(has_memory);
	return NULL;
}

struct matches {
	struct live_jit *jit;
	KSYM_VEC(struct ksym_symbol) symbols;
	bool failed;
};

static bool add_match(void *context, const struct ksym_symbol *symbol)
{
	struct matches *matches = context;
	struct ksym_symbol copy;

	if (!find_symbol(matches->jit, symbol->start, &copy) || copy.name != symbol->name ||
	    copy.start != symbol->start)
		return true;
	copy.name = keep(matches->jit, symbol->name);
	matches->failed |= !copy.name || !ksym_vec_push(&matches->symbols, copy);
	return !matches->failed;
}

/* `visit` may look addresses up, so it runs without the lock. */
static struct ksym_error *each_symbol(struct ksym_image *image, const char *wanted,
				      ksym_image_symbol_fn *visit, void *context)
{
	struct matches matches = { jit_of(image) };
	struct ksym_error *err = NULL;

	pthread_mutex_lock(&image->lock);
	ksym_vec_for_each(part, &matches.jit->parts)
		err = err ?: ksym_symtab_find_name(part->table, wanted, add_match, &matches);
	pthread_mutex_unlock(&image->lock);
	if (!err && matches.failed)
		err = ksym_error_nomem();
	ksym_vec_for_each(symbol, &matches.symbols) {
		if (err || !visit(context, image, symbol))
			break;
	}
	ksym_vec_free(&matches.symbols);
	return err;
}

struct ksym_error *ksym_live_jit_new(const struct ksym_symbol_opts *symbol_opts, int32_t pid,
				     struct ksym_image **out)
{
	static const struct ksym_image_ops ops = { .name_unloaded = name,
						   .each_symbol = each_symbol };
	struct live_jit *jit = calloc(1, sizeof(*jit));

	KSYM_TRY_ALLOC(jit);
	ksym_image_init(&jit->image, &ops, KSYM_IMAGE_JIT);
	snprintf(jit->owner, sizeof(jit->owner), "[JIT] tid %d", pid);
	jit->image.owner = jit->image.dso = jit->image.path = jit->owner;
	jit->symbol_opts = symbol_opts;
	jit->pid = pid;
	*out = &jit->image;
	return NULL;
}

void ksym_live_jit_free(struct ksym_image *image)
{
	if (!image)
		return;
	drop_parts(jit_of(image), 0);
	ksym_vec_free(&jit_of(image)->parts);
	ksym_strings_free(&jit_of(image)->answers);
	ksym_image_destroy(image);
	free(jit_of(image));
}

/* A link is not followed: in a container, it would lead to the host's files. */
static bool is_map(const char *path, struct stat *info)
{
	return *path && !lstat(path, info) && S_ISREG(info->st_mode);
}

static bool find_map(struct live_jit *jit, struct stat *info)
{
	char outside[PATH_SIZE];
	struct stat other;

	if (is_map(jit->path, info))
		return true;
	snprintf(outside, sizeof(outside), "/tmp/perf-%d.map", jit->pid);
	snprintf(jit->path, sizeof(jit->path), "/proc/%d/root/tmp/perf-%d.map", jit->pid,
		 ksym_process_inner_pid(jit->pid));
	if (is_map(jit->path, info) && !(is_map(outside, &other) && other.st_dev == info->st_dev &&
					 other.st_ino == info->st_ino))
		return true;
	memcpy(jit->path, outside, sizeof(outside));
	if (is_map(jit->path, info))
		return true;
	*jit->path = '\0';
	return false;
}

/* The rules of a recording's maps: anyone can write to /tmp, and pids are reused. */
static bool is_usable(const struct live_jit *jit, const struct stat *info)
{
	const struct ksym_symbol_opts *opts = jit->symbol_opts;

	if (!opts->force && info->st_uid && info->st_uid != geteuid()) {
		ksym_warn(opts->log, "the JIT maps of other users are not read without %s",
			  ksym_option_names(opts)->force);
		return false;
	}
	return opts->trust_symbols || KSYM_FILE_TIME(info->st_mtim) + FILE_TIME_SLACK >=
					      ksym_process_started_at(&jit->process);
}

static uint64_t hash_ends(int fd, uint64_t end)
{
	size_t size = (size_t)KSYM_MIN(end, (uint64_t)SAMPLE_SIZE);
	char bytes[2 * SAMPLE_SIZE];

	if (pread(fd, bytes, size, 0) != (ssize_t)size ||
	    pread(fd, bytes + size, size, (off_t)(end - size)) != (ssize_t)size)
		return 0;
	return ksym_hash_bytes(bytes, 2 * size, 0);
}

/* Reads the new lines, together with the last parts if those are not much longer. */
static struct ksym_error *read_tail(struct live_jit *jit, int fd, uint64_t file_size)
{
	KSYM_AUTO(ksym_freep) char *text = NULL;
	KSYM_AUTO(free_part) struct part part = { jit->end };
	size_t kept = jit->parts.len, size;
	const char *line_end;
	ssize_t got;

	while (kept && part.start - jit->parts.at[kept - 1].start <= 2 * (file_size - part.start))
		part.start = jit->parts.at[--kept].start;
	size = (size_t)(file_size - part.start);
	KSYM_TRY_ALLOC((text = malloc(size + 1)) && ksym_vec_reserve(&jit->parts, kept + 1));
	got = pread(fd, text, size, (off_t)part.start);
	line_end = got > 0 ? memrchr(text, '\n', (size_t)got) : NULL;
	size = line_end ? (size_t)(line_end + 1 - text) : 0;
	if (part.start + size <= jit->end)
		return NULL;

	KSYM_TRY(ksym_jit_map_parse(text, size, NULL, &part.remnants, &part.table));
	drop_parts(jit, kept);
	jit->parts.at[jit->parts.len++] = part;
	jit->end = part.start + size;
	part = (struct part){ 0 };
	jit->sample = hash_ends(fd, jit->end);
	return NULL;
}

static struct ksym_error *read_map(struct live_jit *jit)
{
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_file_stamp now;
	struct stat info;

	KSYM_TRY(ksym_file_open(jit->path, KSYM_FILE_STORED, &fd, &info));
	now = ksym_file_stamp_of(&info);
	if (now.size >= KSYM_MAX_FILE_SIZE)
		return ksym_error_coded(EFBIG, "a JIT map is larger than the limit of %zu MiB",
					KSYM_MAX_FILE_SIZE >> 20);
	if (!is_usable(jit, &info)) {
		forget_map(jit);
		return NULL;
	}
	/* The kernel sets a file's time before its size, so an append may look like a rewrite. */
	if (!ksym_is_same_inode(&now, &jit->stamp) || now.size < jit->end ||
	    (now.size == jit->stamp.size && now.mtime != jit->stamp.mtime) ||
	    hash_ends(fd, jit->end) != jit->sample)
		forget_map(jit);
	KSYM_TRY(read_tail(jit, fd, now.size));
	jit->stamp = now;
	return NULL;
}

/* The lines that were read for an earlier program do not describe this one. */
static void notice_new_program(struct live_jit *jit)
{
	struct ksym_process_stat now;

	if (!ksym_process_stat_read(jit->pid, &now))
		return;
	if (now.start_ticks != jit->process.start_ticks || now.stack != jit->process.stack) {
		drop_parts(jit, 0);
		*jit->path = '\0';
	}
	jit->process = now;
}

static struct ksym_error *update(struct live_jit *jit, bool may_be_new)
{
	struct ksym_file_stamp now;
	struct ksym_error *err;
	struct stat info;

	if (may_be_new)
		notice_new_program(jit);
	if (!find_map(jit, &info)) {
		forget_map(jit);
		return NULL;
	}
	now = ksym_file_stamp_of(&info);
	err = ksym_file_stamp_equal(&now, &jit->stamp) ? NULL : read_map(jit);
	if (err && ksym_error_code(err) != ENOMEM) {
		if (ksym_error_code(err) == EFBIG) {
			ksym_warn(jit->symbol_opts->log, "%s", ksym_error_message(err));
			jit->stamp = now;
		}
		drop_parts(jit, 0);
		jit->end = 0;
	}
	return ksym_error_only_nomem(err);
}

struct ksym_error *ksym_live_jit_update(struct ksym_image *image, bool may_be_new)
{
	struct ksym_error *err;

	pthread_mutex_lock(&image->lock);
	err = update(jit_of(image), may_be_new);
	pthread_mutex_unlock(&image->lock);
	return err;
}
