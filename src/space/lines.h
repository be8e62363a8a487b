/* SPDX-License-Identifier: MIT */
/*
 * Source lines and inline frames for the offsets of an image. The first call opens its DWARF.
 * Every call is safe from any thread, and its answer lives as long as the image. Missing or damaged
 * debug information is an answer with a reason: a call fails only when memory is short.
 *
 * For a return address, ask for the offset minus one.
 */
#ifndef KSYM_SPACE_LINES_H
#define KSYM_SPACE_LINES_H

#include "dwarf/line.h"
#include "space/image.h"

struct ksym_error *ksym_image_lines(struct ksym_image *image, uint64_t offset,
				    const struct ksym_lines **out);

/* Whether the image's DWARF is there without a download. Cheap after the first call. */
struct ksym_error *ksym_image_has_local_dwarf(struct ksym_image *image, bool *out);

/* Fills `out[i]` for each of `locations[i]`, in the order of the code, on up to `jobs` threads. */
struct ksym_error *ksym_locations_lines(const struct ksym_location *locations, size_t count,
					unsigned int jobs, const struct ksym_lines **out);

/* For ksym_image_destroy(). */
void ksym_image_lines_free(struct ksym_image_lines *lines);

#endif
