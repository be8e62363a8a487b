// SPDX-License-Identifier: MIT
/* Sources that the user supplies: a kallsyms, a list of modules, or a machine's file tree. */
#include <limits.h>

#include "kernel/source/sysfs.h"
#include "kernel/verify/source.h"

static const struct ksym_source_ops ops = { "kallsyms", KSYM_SOURCE_USER_SUPPLIED,
					    KSYM_PROCFS_OPS };

/* For "ROOT/proc/kallsyms", sets `*root` to ROOT, from malloc(). Else leaves it alone. */
static struct ksym_error *root_in_path(const char *path, char **root)
{
	const char *name = ksym_basename(path);
	size_t len = (size_t)(name - path), proc = strlen("proc/");

	if (!ksym_starts_with(name, "kallsyms") || len < proc ||
	    memcmp(name - proc, "proc/", proc) || (len > proc && path[len - proc - 1] != '/'))
		return NULL;
	len -= proc;
	KSYM_TRY_ALLOC(*root = len ? strndup(path, KSYM_MAX(len - 1, 1U)) : strdup("."));
	return NULL;
}

/* The same, also for a relative path when the working directory is ROOT/proc. */
static struct ksym_error *find_root(const char *path, char **root)
{
	const char *name = ksym_basename(path);
	KSYM_AUTO(ksym_freep) char *dir = ksym_format("%.*s.", (int)(name - path), path);
	KSYM_AUTO(ksym_freep) char *whole = NULL;
	char real[PATH_MAX];

	KSYM_TRY_ALLOC(dir);
	KSYM_TRY(root_in_path(path, root));
	if (*root || !realpath(dir, real))
		return NULL;

	KSYM_TRY_ALLOC(whole = ksym_format("%s/%s", real, name));
	return root_in_path(whole, root);
}

/* The files named for guests serve only those guests that have no symbols of their own. */
static bool is_served_guest(const struct ksym_selection *selection)
{
	return selection->facts->role == KSYM_KERNEL_GUEST && ksym_best_list(selection);
}

struct ksym_error *ksym_try_named_list(struct ksym_selector *selector)
{
	struct ksym_selection *selection = selector->selection;
	const struct ksym_given_paths *given = &selection->given;
	KSYM_AUTO(ksym_freep) char *root = NULL;
	struct ksym_source_spec spec = {
		.paths = { &ops, NULL, given->kallsyms, given->modules, true, given->modules },
		.origin = KSYM_ORIGIN_NAMED,
		.for_symbols = true,
	};

	if (!given->kallsyms || is_served_guest(selection))
		return NULL;
	if (!strncasecmp(ksym_basename(given->kallsyms), "System.map", strlen("System.map")))
		return ksym_try_system_map(selector, given->kallsyms, KSYM_ORIGIN_NAMED);

	KSYM_TRY(find_root(given->kallsyms, &root));
	spec.paths.root = root;
	if (root && ksym_streq(root, selection->facts->running_root)) {
		spec.paths.ops = &ksym_running_source_ops;
		selection->identity.running = ksym_is_standalone(selection);
		spec.trusted_because =
			selection->identity.running ? "it is the running kernel's" : NULL;
	}
	return ksym_source_try(selector, &spec);
}

struct ksym_error *ksym_try_tree(struct ksym_selector *selector)
{
	const struct ksym_selection *selection = selector->selection;
	struct ksym_source_spec spec = { { &ops, selection->given.root },
					 KSYM_ORIGIN_SUPPLIED,
					 .for_symbols = !ksym_best_list(selection) };

	if (!spec.paths.root ||
	    (!spec.for_symbols && ksym_find_sysroot(selection, spec.paths.root)))
		return NULL;
	return ksym_source_try(selector, &spec);
}

struct ksym_error *ksym_try_named_modules(struct ksym_selector *selector)
{
	struct ksym_selection *selection = selector->selection;
	const struct ksym_source *list = selection->kallsyms_source.source;
	struct ksym_source_spec spec = { { &ops, .modules = selection->given.modules,
					   .modules_named = true },
					 KSYM_ORIGIN_NAMED };

	if (!spec.paths.modules || is_served_guest(selection) ||
	    (list && list->paths.modules_named))
		return NULL;
	return ksym_source_check(selector, &spec, &selection->modules_source);
}
