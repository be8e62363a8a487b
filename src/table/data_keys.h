/* SPDX-License-Identifier: MIT */
/* The keys that name a sample's data address: its variable, member, type and object. */
#ifndef KSYM_TABLE_DATA_KEYS_H
#define KSYM_TABLE_DATA_KEYS_H

#include "space/data.h"
#include "table/column.h"
#include "timeline/sample.h"

/* Ends with a column that has no name. */
extern const struct ksym_column ksym_data_columns[];

/* The mode of the memory, which for the kernel's access to a process is not that of the sample. */
enum ksym_mode ksym_data_mode(const struct ksym_data_result *data,
			      const struct ksym_sample *sample);

/* Appends the member; where that is unknown, the variable and the offset. */
void ksym_data_put_member(struct ksym_buf *out, const struct ksym_data_result *data, bool demangle);

#endif
