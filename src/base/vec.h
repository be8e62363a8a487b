/* SPDX-License-Identifier: MIT */
/* A typed, growable array. All zeros is empty. Growing moves the elements. */
#ifndef KSYM_BASE_VEC_H
#define KSYM_BASE_VEC_H

#include "base/util.h"

#define KSYM_VEC(type)           \
	struct {                 \
		type *at;        \
		size_t len, cap; \
	}

/* A vector type with a tag, to pass between functions. */
#define KSYM_DEFINE_VEC(tag, type) \
	struct tag {               \
		type *at;          \
		size_t len, cap;   \
	}

KSYM_MUST_USE bool ksym_vec_grow(void *at, size_t *cap, size_t wanted, size_t item_size);

/* These two give false when memory is short, and leave the vector as it was. */
#define ksym_vec_reserve(vec, count)      \
	(likely((count) <= (vec)->cap) || \
	 ksym_vec_grow(&(vec)->at, &(vec)->cap, (count), sizeof(*(vec)->at)))
#define ksym_vec_push(vec, ...)                   \
	(ksym_vec_reserve(vec, (vec)->len + 1) && \
	 ((vec)->at[(vec)->len] = (__VA_ARGS__), ++(vec)->len))

#define ksym_vec_last(vec) (&(vec)->at[(vec)->len - 1])
#define ksym_vec_sort(vec, compare) ksym_sort((vec)->at, (vec)->len, sizeof(*(vec)->at), compare)

/* `item` points at each element in turn. */
#define ksym_vec_for_each(item, vec) \
	for (__auto_type item = (vec)->at; item && item < (vec)->at + (vec)->len; item++)

/* Takes any vector; also a cleanup function for KSYM_AUTO. */
void ksym_vec_free(void *vec);

#endif
