// SPDX-License-Identifier: MIT
#include "probe/events.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>

#include "base/file.h"

void ksym_probe_definitions_free(struct ksym_probe_definitions *definitions)
{
	ksym_vec_free(&definitions->list);
	ksym_arena_free(&definitions->arena);
}

void ksym_probe_put_definition(const struct ksym_probe_definition *definition, struct ksym_buf *out)
{
	ksym_buf_printf(out, "%c:%s/%s %s%s", definition->on_return ? 'r' : 'p', definition->group,
			definition->event, definition->place, definition->arguments);
}

const struct ksym_probe_definition *
ksym_probe_find_event(const struct ksym_probe_definitions *definitions, const char *group,
		      const char *event)
{
	ksym_vec_for_each(definition, &definitions->list) {
		if (ksym_streq(definition->event, event) && ksym_streq(definition->group, group))
			return definition;
	}
	return NULL;
}

static bool has_prefix_and_colon(const char *text, const char *prefix)
{
	return ksym_starts_with(text, prefix) && text[strlen(prefix)] == ':';
}

bool ksym_probe_matches(const struct ksym_probe_definition *definition, const char *owner,
			const char *pattern)
{
	char name[2 * NAME_MAX];

	snprintf(name, sizeof(name), "%s:%s", definition->group, definition->event);
	return (!owner || has_prefix_and_colon(definition->place, owner)) &&
	       (!pattern || !fnmatch(pattern, strchr(pattern, ':') ? name : definition->event, 0));
}

struct ksym_error *ksym_probe_take_deleted(struct ksym_probe_definitions *existing,
					   const char *owner, const char *pattern,
					   struct ksym_probe_definitions *out)
{
	size_t kept = 0;

	ksym_vec_for_each(definition, &existing->list) {
		const char *group = definition->group;
		bool is_default = ksym_streq(group, KSYM_PROBE_GROUP) ||
				  ksym_starts_with(group, KSYM_PROBE_GROUP "_") ||
				  ksym_starts_with(group, KSYM_PROBE_SDT_GROUP);

		if (!ksym_probe_matches(definition, owner, pattern) ||
		    !(is_default || has_prefix_and_colon(pattern, group)))
			existing->list.at[kept++] = *definition;
		else if (!ksym_probe_find_event(out, group, definition->event))
			KSYM_TRY_ALLOC(ksym_vec_push(&out->list, *definition));
	}
	existing->list.len = kept;
	return NULL;
}

static struct ksym_error *read_file(const char *root, const char *name, struct ksym_blob *out)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s/%s", root, name);

	KSYM_TRY_ALLOC(path);
	return ksym_file_load(path, KSYM_FILE_STRING, out);
}

static const char *events_file(bool is_user)
{
	return is_user ? "uprobe_events" : "kprobe_events";
}

/* "p:GROUP/EVENT PLACE ARGUMENTS", or "r" with perhaps a number. */
static struct ksym_error *parse_line(char *line, bool is_user, struct ksym_probe_definitions *out)
{
	struct ksym_probe_definition definition = { .is_user = is_user, .on_return = *line == 'r' };
	size_t len;

	strsep(&line, ":");
	definition.group = strsep(&line, "/");
	definition.event = strsep(&line, " ");
	if (!line)
		return NULL;
	len = strcspn(line, " ");
	definition.arguments = line + len;
	KSYM_TRY_ALLOC(definition.place = ksym_arena_strndup(&out->arena, line, len));
	KSYM_TRY_ALLOC(ksym_vec_push(&out->list, definition));
	return NULL;
}

static struct ksym_error *read_events(const char *root, bool is_user,
				      struct ksym_probe_definitions *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err = read_file(root, events_file(is_user), &text);
	char *rest;

	/* A kernel may be built without either kind. */
	if (err)
		return ksym_error_code(err) == ENOENT
			       ? NULL
			       : ksym_error_wrap(KSYM_TAKE(err), "probes need root");
	KSYM_TRY_ALLOC(rest = ksym_arena_strdup(&out->arena, (const char *)text.data));
	while (rest)
		KSYM_TRY(parse_line(strsep(&rest, "\n"), is_user, out));
	return NULL;
}

struct ksym_error *ksym_probe_events_read(const char *root, struct ksym_probe_definitions *out)
{
	KSYM_TRY(read_events(root, false, out));
	return read_events(root, true, out);
}

bool ksym_probe_events_can_share(const char *root)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob readme = { 0 };

	ksym_error_free(read_file(root, "README", &readme));
	return readme.data && strstr((const char *)readme.data, "Create/append/");
}

/* Returns 0 or an errno value. O_TRUNC would delete the probes of every program. */
static int write_command(const char *root, bool is_user, struct ksym_buf *command)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s/%s", root, events_file(is_user));
	KSYM_AUTO(ksym_closep) int fd = -1;

	if (!path || command->failed)
		return ENOMEM;
	fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? ENOSYS : errno;
	return write(fd, command->data, command->len) < 0 ? errno : 0;
}

/* Each failure is logged as "[TIME] SOURCE: error: MESSAGE", "  Command: COMMAND" and a caret. */
static void put_logged_error(const char *root, const char *command, struct ksym_buf *out)
{
	static const char error_label[] = " error: ", command_label[] = "  Command: ";
	KSYM_AUTO(ksym_blob_free) struct ksym_blob log = { 0 };
	const char *last = NULL, *shown, *caret;

	ksym_error_free(read_file(root, "error_log", &log));
	for (const char *at = (const char *)log.data; at && (at = strstr(at, error_label)); at++)
		last = at + strlen(error_label);
	shown = last ? strstr(last, command_label) : NULL;
	caret = shown ? strchr(shown, '\n') : NULL;
	if (!caret || !ksym_starts_with(shown + strlen(command_label), command) ||
	    strspn(++caret, " ") < strlen(command_label))
		return;

	caret += strlen(command_label);
	ksym_buf_printf(out, "%.*s\n%s\n%.*s", (int)strcspn(last, "\n"), last, command,
			(int)strcspn(caret, "\n"), caret);
}

static const char *advice_for(int code, bool is_user)
{
	switch (code) {
	case EACCES:
	case EPERM:
		return "probes need root, and a kernel that is not locked down";
	case ENOSYS:
		return is_user ? "it is built without CONFIG_UPROBE_EVENTS"
			       : "it is built without CONFIG_KPROBE_EVENTS";
	case EILSEQ:
		return "the offset is not at the start of an instruction";
	case EINVAL:
		return is_user ? NULL
			       : "it probes neither notrace functions nor blacklisted ones; dmesg may say more";
	default:
		return NULL;
	}
}

static struct ksym_error *add_one(const char *root, const struct ksym_probe_definition *definition)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf command = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf detail = { 0 };
	const char *advice;
	int code;

	ksym_probe_put_definition(definition, &command);
	code = write_command(root, definition->is_user, &command);
	if (!code)
		return NULL;

	put_logged_error(root, ksym_buf_string(&command), &detail);
	advice = advice_for(code, definition->is_user);
	if (detail.len && code == EINVAL && !strstr(ksym_buf_string(&detail), "Failed to register"))
		advice = NULL;
	if (!detail.len)
		ksym_buf_printf(&detail, "%s\n%s", strerror(code), ksym_buf_string(&command));
	return ksym_error_coded(code, "the kernel refuses %s:%s, so no probe was added: %s%s%s",
				definition->group, definition->event, ksym_buf_string(&detail),
				advice ? "\n" : "", advice ? advice : "");
}

struct ksym_error *ksym_probe_events_remove(const char *root,
					    const struct ksym_probe_definition *definition)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf command = { 0 };
	int code;

	ksym_buf_printf(&command, "-:%s/%s", definition->group, definition->event);
	code = write_command(root, definition->is_user, &command);
	if (code == EBUSY)
		return ksym_error_coded(code, "cannot remove %s:%s: it is being recorded or traced",
					definition->group, definition->event);
	return code ? ksym_error_os(code, "cannot remove %s:%s", definition->group,
				    definition->event)
		    : NULL;
}

/* Removes the events of the first `count` definitions. Failures are added to `err`. */
static struct ksym_error *undo(const char *root, const struct ksym_probe_definitions *definitions,
			       size_t count, struct ksym_error *err)
{
	while (count--) {
		const struct ksym_probe_definition *definition = &definitions->list.at[count];
		KSYM_AUTO(ksym_error_freep)
		struct ksym_error *failure = ksym_probe_find_event(definitions, definition->group,
								   definition->event) == definition
						     ? ksym_probe_events_remove(root, definition)
						     : NULL;

		if (failure)
			err = ksym_error_wrap(err, "%s", ksym_error_message(failure));
	}
	return err;
}

struct ksym_error *ksym_probe_events_add(const char *root,
					 const struct ksym_probe_definitions *definitions)
{
	struct ksym_error *err = NULL;
	sigset_t all, before;

	/* Block signals, so that Ctrl-C cannot leave only some of the probes added. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	for (size_t i = 0; !err && i < definitions->list.len; i++) {
		err = add_one(root, &definitions->list.at[i]);
		if (err)
			err = undo(root, definitions, i, err);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return err;
}
