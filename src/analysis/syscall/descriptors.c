// SPDX-License-Identifier: MIT
#include "analysis/syscall/descriptors.h"

/* These values are the same on every ABI that has names. */
enum {
	CURRENT_DIRECTORY = -100,
	OPEN_CLOEXEC = 02000000,
	OPEN_TMPFILE = 020000000,
	FCNTL_DUPFD = 0,
	FCNTL_SETFD = 2,
	FCNTL_DUPFD_CLOEXEC = 1030,
	RANGE_UNSHARE = 2,
	RANGE_CLOEXEC = 4,
	CLONES_FILES = 0x400,
};

enum {
	MAX_DESCRIPTORS = 4096,
	MAX_PATH = 4096,
};

/* Shared by the copies that dup and fork make. */
struct path {
	size_t users;
	char text[];
};

struct ksym_descriptor {
	struct path *path; /* or NULL */
	bool survives_exec;
};

static struct ksym_descriptor *find(const struct ksym_descriptors *table, uint64_t fd)
{
	return (uint32_t)fd < table->list.len ? &table->list.at[(uint32_t)fd] : NULL;
}

static void forget(struct ksym_descriptor *descriptor)
{
	struct path *path = descriptor ? KSYM_TAKE(descriptor->path) : NULL;

	if (path && !--path->users)
		free(path);
}

void ksym_descriptors_free(struct ksym_descriptors *table)
{
	ksym_vec_for_each(descriptor, &table->list)
		forget(descriptor);
	ksym_vec_free(&table->list);
}

static void stop_tracking(struct ksym_descriptors *table)
{
	ksym_descriptors_free(table);
	table->is_untracked = true;
}

/* The descriptor's path is `name`, after `directory` if there is one. */
static struct ksym_error *note(struct ksym_descriptors *table, int64_t fd, const char *directory,
			       const char *name, bool survives_exec)
{
	const char *slash = *directory && !ksym_ends_with(directory, "/") ? "/" : "";
	size_t len = name ? strlen(directory) + strlen(slash) + strlen(name) : 0;
	struct path *path;

	forget(find(table, (uint64_t)fd));
	if (!len || len >= MAX_PATH || (uint64_t)fd >= MAX_DESCRIPTORS || table->is_untracked)
		return NULL;
	while (table->list.len <= (size_t)fd)
		KSYM_TRY_ALLOC(ksym_vec_push(&table->list, (struct ksym_descriptor){ 0 }));
	KSYM_TRY_ALLOC(path = malloc(sizeof(*path) + len + 1));
	path->users = 1;
	stpcpy(stpcpy(stpcpy(path->text, directory), slash), name);
	table->list.at[fd] = (struct ksym_descriptor){ path, survives_exec };
	return NULL;
}

/* Of a running process's descriptors, nothing tells which an exec closes. */
struct ksym_error *ksym_descriptors_adopt(struct ksym_descriptors *table, int32_t pid,
					  struct ksym_open_files *files)
{
	ksym_vec_for_each(file, &files->list) {
		if (file->path && (!file->pid || file->pid == pid))
			KSYM_TRY(note(table, file->fd, "", KSYM_TAKE(file->path), !file->pid));
	}
	return NULL;
}

/* The call's first argument of that type, or NULL. */
static const struct ksym_syscall_arg *arg_of(const struct ksym_call *call, enum ksym_arg_type type)
{
	for (unsigned int i = 0; i < call->syscall->arg_count; i++) {
		if (call->syscall->args[i].type == type)
			return &call->syscall->args[i];
	}
	return NULL;
}

static uint64_t flags_of(const struct ksym_call *call)
{
	const struct ksym_syscall_arg *flags = arg_of(call, KSYM_ARG_FLAGS);

	return flags ? call->args[flags->index] : 0;
}

struct ksym_error *ksym_descriptors_fork(struct ksym_descriptors *parent,
					 struct ksym_descriptors *child,
					 const struct ksym_call *call)
{
	if (call && (flags_of(call) & CLONES_FILES)) {
		stop_tracking(parent);
		stop_tracking(child);
	}
	ksym_vec_for_each(descriptor, &parent->list) {
		KSYM_TRY_ALLOC(ksym_vec_push(&child->list, *descriptor));
		if (descriptor->path)
			descriptor->path->users++;
	}
	return NULL;
}

void ksym_descriptors_exec(struct ksym_descriptors *table)
{
	ksym_vec_for_each(descriptor, &table->list) {
		if (!descriptor->survives_exec)
			forget(descriptor);
	}
	table->is_untracked = false;
}

static void close_range_of(struct ksym_descriptors *table, const struct ksym_call *call)
{
	if (call->args[2] & RANGE_UNSHARE)
		stop_tracking(table);
	for (uint32_t fd = (uint32_t)call->args[0];
	     fd <= (uint32_t)call->args[1] && fd < table->list.len; fd++) {
		table->list.at[fd].survives_exec = false;
		if (!(call->args[2] & RANGE_CLOEXEC))
			forget(&table->list.at[fd]);
	}
}

/* FIOCLEX, which has another number on PowerPC and on MIPS. */
static bool is_fioclex(uint32_t command)
{
	return command == 0x5451 || command == 0x20006601 || command == 0x6601;
}

/* Another thread may get a closed descriptor's number before close() returns. */
struct ksym_error *ksym_descriptors_enter(struct ksym_descriptors *table, struct ksym_call *call)
{
	struct ksym_descriptor *first = find(table, call->args[0]);

	for (unsigned int rest = call->syscall->descriptors; rest; rest &= rest - 1) {
		unsigned int index = (unsigned int)__builtin_ctz(rest);
		const struct ksym_descriptor *descriptor = find(table, call->args[index]);

		if (descriptor && descriptor->path)
			KSYM_TRY_ALLOC(ksym_call_set_text(call, index, descriptor->path->text,
							  strlen(descriptor->path->text)));
	}
	switch (call->syscall->effect) {
	case KSYM_EFFECT_CLOSE:
		forget(first);
		break;
	case KSYM_EFFECT_CLOSE_RANGE:
		close_range_of(table, call);
		break;
	case KSYM_EFFECT_FCNTL:
		if (first && (uint32_t)call->args[1] == FCNTL_SETFD)
			first->survives_exec = !(call->args[2] & 1);
		break;
	case KSYM_EFFECT_IOCTL:
		if (first && is_fioclex((uint32_t)call->args[1]))
			first->survives_exec = false;
		break;
	case KSYM_EFFECT_UNSHARE:
		if (flags_of(call) & CLONES_FILES)
			stop_tracking(table);
		break;
	default:
		break;
	}
	return NULL;
}

static struct ksym_error *note_open(struct ksym_descriptors *table, const struct ksym_call *call)
{
	const struct ksym_syscall_arg *flags = arg_of(call, KSYM_ARG_CHOICE);
	bool has_directory = arg_of(call, KSYM_ARG_DIRFD);
	const char *name = ksym_call_text(call, has_directory), *directory = "";
	/* The flags of openat2 are not recorded, and creat has none. */
	bool survives_exec = flags ? !(call->args[flags->index] & OPEN_CLOEXEC) : !has_directory;

	/* The path is that of the new file's directory. */
	if (flags && (call->args[flags->index] & OPEN_TMPFILE))
		name = NULL;
	if (name && *name != '/' && has_directory && (int32_t)call->args[0] != CURRENT_DIRECTORY)
		directory = ksym_call_text(call, 0);
	return note(table, call->result, directory ?: "", directory ? name : NULL, survives_exec);
}

struct ksym_error *ksym_descriptors_exit(struct ksym_descriptors *table,
					 const struct ksym_call *call)
{
	enum ksym_syscall_effect effect = call->syscall->effect;
	uint32_t command = (uint32_t)call->args[1];

	if (call->error)
		return NULL;
	if (effect == KSYM_EFFECT_NEW_FD ||
	    (!call->has_entry && (effect == KSYM_EFFECT_OPEN || effect == KSYM_EFFECT_DUP)))
		return note(table, call->result, "", NULL, false);
	if (!call->has_entry)
		return NULL;
	if (effect == KSYM_EFFECT_OPEN)
		return note_open(table, call);
	if (effect == KSYM_EFFECT_DUP && call->result != (int32_t)call->args[0])
		return note(table, call->result, "", ksym_call_text(call, 0),
			    !(flags_of(call) & OPEN_CLOEXEC));
	if (effect == KSYM_EFFECT_FCNTL &&
	    (command == FCNTL_DUPFD || command == FCNTL_DUPFD_CLOEXEC))
		return note(table, call->result, "", ksym_call_text(call, 0),
			    command == FCNTL_DUPFD);
	return NULL;
}
