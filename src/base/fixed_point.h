/* SPDX-License-Identifier: MIT */
/* Times with three decimals, for outputs that have several on each of a million lines. */
#ifndef KSYM_BASE_FIXED_POINT_H
#define KSYM_BASE_FIXED_POINT_H

#include "base/buf.h"

/* `value` is below 1000. */
static inline void ksym_buf_put_three_digits(struct ksym_buf *buf, unsigned int value)
{
	char *out;

	if (!ksym_buf_reserve(buf, 3))
		return;
	out = buf->data + buf->len;
	buf->len += 3;
	out[0] = (char)('0' + value / 100);
	out[1] = (char)('0' + value / 10 % 10);
	out[2] = (char)('0' + value % 10);
}

/* As printf's "%*.3f" of a thousandth of `value`. `width` is at least 5. */
static inline void ksym_buf_put_thousandths(struct ksym_buf *buf, uint64_t value,
					    unsigned int width)
{
	if (value < 10000) {
		ksym_buf_fill(buf, ' ', width - 5);
		ksym_buf_putc(buf, (char)('0' + value / 1000));
	} else {
		ksym_buf_put_decimal(buf, value / 1000, width - 4, ' ');
	}
	ksym_buf_putc(buf, '.');
	ksym_buf_put_three_digits(buf, (unsigned int)(value % 1000));
}

#endif
