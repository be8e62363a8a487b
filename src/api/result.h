/* SPDX-License-Identifier: MIT */
/* Converts between the library's answers and the public struct ksym_result. */
#ifndef KSYM_API_RESULT_H
#define KSYM_API_RESULT_H

#include "space/image.h"

static inline struct ksym_result ksym_result_make(uint64_t address, struct ksym_location location,
						  const struct ksym_answer *answer)
{
	return (struct ksym_result){
		.address = address,
		.offset = answer->offset,
		.size = answer->size,
		.symbol = answer->symbol,
		.owner = location.image->owner,
		.section = answer->section,
		.source = answer->source,
		.reason = answer->reason,
		.trust = answer->trust,
		.private_image = location.image,
		.private_offset = location.offset,
	};
}

static inline struct ksym_location ksym_result_location(const struct ksym_result *result)
{
	return (struct ksym_location){ result->private_image, result->private_offset };
}

#endif
