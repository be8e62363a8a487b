// SPDX-License-Identifier: MIT
/* Finds the cgroups of -G and --for-each-cgroup. */
#include <fts.h>
#include <regex.h>

#include "stat/internal.h"

KSYM_DEFINE_VEC(cgroup_names, const char *);

static struct ksym_error *add_name(struct ksym_events *events, struct cgroup_names *names,
				   const char *name)
{
	ksym_vec_for_each(known, names) {
		if (ksym_streq(*known, name))
			return NULL;
	}
	KSYM_TRY_ALLOC(name = ksym_arena_strdup(&events->arena, name));
	KSYM_TRY_ALLOC(ksym_vec_push(names, name));
	return NULL;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static struct ksym_error *add_matches(struct ksym_events *events, struct cgroup_names *names,
				      char *root, const char *pattern)
{
	struct ksym_error *err = NULL;
	bool has_match = false;
	const FTSENT *entry;
	regex_t regex;
	FTS *walk;

	if (regcomp(&regex, pattern, REG_NOSUB))
		return ksym_error_new("'%s' is no cgroup and no regular expression", pattern);
	walk = fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT,
			compare_entries);
	while (walk && !err && (entry = fts_read(walk))) {
		const char *name = entry->fts_level ? entry->fts_path + strlen(root) + 1 : "/";

		if (entry->fts_info != FTS_D || regexec(&regex, name, 0, NULL, 0))
			continue;
		has_match = true;
		err = add_name(events, names, name);
	}
	if (walk)
		fts_close(walk);
	regfree(&regex);
	return has_match ? err : ksym_error_new("no cgroup in %s matches '%s'", root, pattern);
}

static bool cgroup_exists(const char *root, const char *name)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s/%s/.", root, name);

	return path && !access(path, F_OK);
}

struct ksym_error *ksym_events_for_each_cgroup(struct ksym_events *events, const char *list)
{
	KSYM_AUTO(ksym_vec_free) struct cgroup_names names = { 0 };
	char *rest = ksym_arena_strdup(&events->arena, list), *word;
	size_t count = events->list.len;
	struct ksym_sysfs_value root;

	KSYM_TRY_ALLOC(rest);
	KSYM_TRY(ksym_find_cgroup_root(events->system, &root));
	while ((word = strsep(&rest, ","))) {
		if (strpbrk(word, "{}[]()|*+?^$") && !cgroup_exists(root.text, word))
			KSYM_TRY(add_matches(events, &names, root.text, word));
		else
			KSYM_TRY(add_name(events, &names, word));
	}

	for (size_t i = 0; i < names.len * count; i++) {
		struct ksym_event event = events->list.at[i % count];

		event.cgroup = names.at[i / count];
		event.leader += i - i % count;
		if (i < count)
			events->list.at[i] = event;
		else
			KSYM_TRY_ALLOC(ksym_vec_push(&events->list, event));
	}
	return NULL;
}

struct ksym_error *ksym_events_check_cgroups(const struct ksym_events *events)
{
	struct ksym_sysfs_value root = { "" };

	ksym_vec_for_each(event, &events->list) {
		if (!event->cgroup || !*event->cgroup)
			continue;
		if (!*root.text)
			KSYM_TRY(ksym_find_cgroup_root(events->system, &root));
		if (!cgroup_exists(root.text, event->cgroup))
			return ksym_error_coded(ENOENT, "there is no cgroup '%s' in %s",
						event->cgroup, root.text);
	}
	return NULL;
}
