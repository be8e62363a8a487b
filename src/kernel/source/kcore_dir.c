// SPDX-License-Identifier: MIT
/* The kallsyms and modules that `perf record --kcore` copies into a recording's directory. */
#include "base/path.h"
#include "kernel/source/sysfs.h"
#include "kernel/verify/source.h"

static const struct ksym_source_ops ops = { "kallsyms", KSYM_SOURCE_WITH_SAMPLES, KSYM_PROCFS_OPS };

struct ksym_error *ksym_try_kcore_dir(struct ksym_selector *selector)
{
	const char *dir = selector->selection->facts->kcore_dir;
	KSYM_AUTO(ksym_freep) char *kallsyms = ksym_path_under(dir, "kallsyms");
	KSYM_AUTO(ksym_freep) char *modules = ksym_path_under(dir, "modules");
	struct ksym_source_spec spec = { { &ops, NULL, kallsyms, modules },
					 .for_symbols = true,
					 .trusted_because = "it was copied with the samples" };

	KSYM_TRY_ALLOC(kallsyms && modules);
	return dir && !ksym_best_list(selector->selection) ? ksym_source_try(selector, &spec)
							   : NULL;
}
