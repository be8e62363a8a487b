// SPDX-License-Identifier: MIT
#include "btf/btf.h"

#include <bpf/libbpf.h>
#include <pthread.h>

/* libbpf has one print callback for the whole process, so the program's own is put back. */
static pthread_mutex_t libbpf_print_lock = PTHREAD_MUTEX_INITIALIZER;

static libbpf_print_fn_t mute_libbpf(void)
{
	pthread_mutex_lock(&libbpf_print_lock);
	return libbpf_set_print(NULL);
}

static void unmute_libbpf(const libbpf_print_fn_t *print)
{
	libbpf_set_print(*print);
	pthread_mutex_unlock(&libbpf_print_lock);
}

struct ksym_error *ksym_btf_parse(struct ksym_bytes bytes, struct btf **out)
{
	KSYM_AUTO(unmute_libbpf) libbpf_print_fn_t print KSYM_UNUSED = mute_libbpf();

	*out = btf__new(bytes.data, (uint32_t)KSYM_MIN(bytes.size, UINT32_MAX));
	KSYM_TRY_ALLOC(*out || errno != ENOMEM || !bytes.size);
	return NULL;
}

struct btf *ksym_btf_from_kernel(uint32_t id)
{
	KSYM_AUTO(unmute_libbpf) libbpf_print_fn_t print KSYM_UNUSED = mute_libbpf();

	return btf__load_from_kernel_by_id(id);
}
