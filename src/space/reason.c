// SPDX-License-Identifier: MIT
#include "space/reason.h"

static const struct {
	const char *name, *text;
} reasons[KSYM_REASON_COUNT] = {
	[KSYM_REASON_NONE] = { "none", "the address has a name" },
	[KSYM_REASON_UNMAPPED] = { "unmapped", "no known code lay at the address" },
	[KSYM_REASON_GAP] = { "gap", "no symbol covers the address" },
	[KSYM_REASON_STUB] = { "stub", "the address is in a stub that the module loader made" },
	[KSYM_REASON_NO_SYMBOLS] = { "no-symbols", "no file with its symbols was found" },
	[KSYM_REASON_STRIPPED] = { "stripped", "the file is stripped" },
	[KSYM_REASON_REJECTED] = { "rejected", "the symbols at hand are from another build" },
	[KSYM_REASON_UNREADABLE] = { "unreadable", "its symbol file cannot be read" },
	[KSYM_REASON_HIDDEN] = { "hidden", "the kernel hid its addresses (kptr_restrict)" },
	[KSYM_REASON_UNPLACED] = { "unplaced", "nothing says where the code was loaded" },
	[KSYM_REASON_UNLOADED] = { "unloaded", "the code had been unloaded" },
	[KSYM_REASON_AMBIGUOUS] = { "ambiguous", "the evidence leaves open what lay there" },
	[KSYM_REASON_LOST_RECORDS] = { "lost-records", "the record of its mapping may be lost" },
	[KSYM_REASON_NO_JIT_MAP] = { "no-jit-map",
				     "the code was generated, and has no usable map" },
	[KSYM_REASON_GUEST_USER] = { "guest-user", "a guest's processes are not recorded" },
	[KSYM_REASON_UNLISTED] = { "unlisted",
				   "no listed code lay there; the kernel does not list its thunks" },
	[KSYM_REASON_STALE] = { "stale", "the kernel's code may have changed since it was read" },
	[KSYM_REASON_EXITED] = { "exited", "the process has exited" },
};

const char *ksym_reason_name(enum ksym_reason reason)
{
	return (unsigned int)reason < KSYM_REASON_COUNT ? reasons[reason].name : "unknown";
}

const char *ksym_reason_text(enum ksym_reason reason)
{
	return reasons[reason].text;
}
