/* SPDX-License-Identifier: MIT */
/* Writes compact JSON. Commas follow from the last byte in the buffer. In a list, `key` is NULL. */
#ifndef KSYM_BASE_JSON_H
#define KSYM_BASE_JSON_H

#include "base/escape.h"

/* `bracket` is '{' or '['. The caller appends the closing one. */
void ksym_json_open(struct ksym_buf *out, const char *key, char bracket);
/* NULL becomes null. */
void ksym_json_string(struct ksym_buf *out, const char *key, const char *value);
void ksym_json_number(struct ksym_buf *out, const char *key, uint64_t value);
void ksym_json_signed(struct ksym_buf *out, const char *key, int64_t value);
/* As a string with 0x, since most readers keep only 53 bits of a number. */
void ksym_json_address(struct ksym_buf *out, const char *key, uint64_t value);
/* These two write null unless the value is `known`. */
void ksym_json_number_if(struct ksym_buf *out, const char *key, uint64_t value, bool known);
void ksym_json_address_if(struct ksym_buf *out, const char *key, uint64_t value, bool known);
void ksym_json_bool(struct ksym_buf *out, const char *key, bool value);
void ksym_json_null(struct ksym_buf *out, const char *key);

#endif
