/* SPDX-License-Identifier: MIT */
/* Finds the instructions (sites) that a probe's place refers to, and formats them. */
#ifndef KSYM_PROBE_SITES_H
#define KSYM_PROBE_SITES_H

#include "probe/expression.h"
#include "probe/instance.h"
#include "probe/prototype.h"
#include "probe/target.h"

struct ksym_probe_site {
	struct ksym_location location;
	const char *function; /* the function that the site is in; may be NULL */
	bool is_entry;	      /* the first instruction of a function that is not inlined */
	bool is_by_number;    /* the user gave its offset or address */
	bool on_return;

	/* Its variables come from a marker, or else from BTF, or else from DWARF. */
	const struct ksym_sdt_marker *marker;
	struct ksym_probe_prototype prototype;

	/* Only if `instance.debug` is set. */
	struct ksym_probe_instance instance;
	uint64_t pc;
	uint32_t view;
};

KSYM_DEFINE_VEC(ksym_probe_sites, struct ksym_probe_site);

struct ksym_probe_rules {
	bool no_inlines;
	unsigned int max_sites;
	bool with_variables; /* each site needs its DWARF instance, or BTF */
	bool any_section;    /* keep the sites that the kernel would refuse */
};

/* Finds at least one, in the order of their addresses, or fails and says why there is none. */
struct ksym_error *ksym_probe_find_sites(struct ksym_probe_target *target,
					 const struct ksym_probe_expression *expression,
					 const struct ksym_probe_rules *rules,
					 struct ksym_probe_sites *out);

/* The instances of the expression's function or file, from all images. There is at least one. */
struct ksym_error *ksym_probe_find_source(struct ksym_probe_target *target,
					  const struct ksym_probe_expression *expression,
					  struct ksym_probe_instances *out);

/* Appends the place for people: "func", or "func+12" if it is not the start or `always_offset`. */
struct ksym_error *ksym_probe_put_name(const struct ksym_probe_target *target,
				       struct ksym_location location, bool always_offset,
				       struct ksym_buf *out);
/* Appends the place for the kernel: "_text+8194352", "ext4:ext4_sync_fs+0" or "/bin/ls:0x4d20". */
struct ksym_error *ksym_probe_put_place(const struct ksym_probe_target *target,
					const struct ksym_probe_site *site, struct ksym_buf *out);

#endif
