// SPDX-License-Identifier: MIT
#include "cli/features.h"

#include <strings.h>

#include "find/debuginfod.h"

/* Scripts ask for a library to learn what perf can do: "libslang" means that it has a browser. */
static const struct feature features[] = {
	{ "aio", "HAVE_AIO_SUPPORT", false },
	{ "babeltrace2-ctf-writer", "HAVE_BABELTRACE2_CTF_WRITER_SUPPORT", true },
	{ "bpf", "HAVE_LIBBPF_SUPPORT", false },
	{ "bpf_skeletons", "HAVE_BPF_SKEL", false },
	{ "debuginfod", "HAVE_DEBUGINFOD_SUPPORT", true },
	{ "dwarf", "HAVE_LIBDW_SUPPORT", true },
	{ "dwarf_getlocations", "HAVE_LIBDW_SUPPORT", true },
	{ "dwarf-unwind", "HAVE_DWARF_UNWIND_SUPPORT", true },
	{ "libbabeltrace", "HAVE_LIBBABELTRACE_SUPPORT", true },
	{ "libbfd", "HAVE_LIBBFD_SUPPORT", false },
	{ "libbpf-strings", "HAVE_LIBBPF_STRINGS_SUPPORT", false },
	{ "libcapstone", "HAVE_LIBCAPSTONE_SUPPORT", false },
	{ "libdw-dwarf-unwind", "HAVE_LIBDW_SUPPORT", true },
	{ "libelf", "HAVE_LIBELF_SUPPORT", true },
	{ "libLLVM", "HAVE_LIBLLVM_SUPPORT", false },
	{ "libnuma", "HAVE_LIBNUMA_SUPPORT", false },
	{ "libopencsd", "HAVE_CSTRACE_SUPPORT", false },
	{ "libperl", "HAVE_LIBPERL_SUPPORT", false },
	{ "libpfm4", "HAVE_LIBPFM", true },
	{ "libpython", "HAVE_LIBPYTHON_SUPPORT", false },
	{ "libslang", "HAVE_SLANG_SUPPORT", true },
	{ "libtraceevent", "HAVE_LIBTRACEEVENT", true },
	{ "libunwind", "HAVE_LIBUNWIND_SUPPORT", false },
	{ "lzma", "HAVE_LZMA_SUPPORT", true },
	{ "numa_num_possible_cpus", "HAVE_LIBNUMA_SUPPORT", false },
	{ "rust", "HAVE_RUST_SUPPORT", false },
	{ "zlib", "HAVE_ZLIB_SUPPORT", true },
	{ "zstd", "HAVE_ZSTD_SUPPORT", true },
};

const struct feature *feature_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (!strcasecmp(name, features[i].name) || !strcasecmp(name, features[i].macro))
			return &features[i];
	}
	return NULL;
}

bool feature_is_present(const struct feature *feature)
{
	return feature->is_present &&
	       (!ksym_streq(feature->name, "debuginfod") || ksym_debuginfod_is_installed());
}

void feature_print(const struct feature *feature)
{
	printf("%22s: [ %-3s ]  # %s\n", feature->name, feature_is_present(feature) ? "on" : "OFF",
	       feature->macro);
}

void features_print_all(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		feature_print(&features[i]);
}
