// SPDX-License-Identifier: MIT
#include "user/maps.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#define ANONYMOUS "//anon" /* as in an MMAP record */

/* The argument of PROCMAP_QUERY, which older kernel headers lack. */
struct map_query {
	uint64_t size, flags, address;
	uint64_t start, end, access, page_size, offset, inode;
	uint32_t device_major, device_minor;
	uint32_t path_size, build_id_size;
	uint64_t path, build_id;
};

#define MAP_QUERY _IOWR('f', 17, struct map_query)
#define MAP_QUERY_EXECUTABLE 0x04

bool ksym_maps_parse_line(const char *line, struct ksym_user_map *out, char access[5])
{
	int path_start = 0;
	uint64_t end;

	*out = (struct ksym_user_map){ 0 };
	memset(access, 0, 5);
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &out->start, &end, access, &out->pgoff, &out->device_major, &out->device_minor,
		   &out->inode, &path_start) != 7)
		return false;
	out->size = end - out->start;
	out->executable = access[2] == 'x';
	out->path = line[path_start] ? line + path_start : ANONYMOUS;
	if (strlen(out->path) >= PATH_MAX)
		out->path = "//toolong";
	return true;
}

int ksym_maps_query(int fd, uint64_t address, struct ksym_user_map *out, char path[PATH_MAX])
{
	uint8_t id[KSYM_BUILD_ID_MAX];
	struct map_query query = {
		.size = sizeof(query),
		.flags = MAP_QUERY_EXECUTABLE,
		.address = address,
		.path_size = path ? PATH_MAX : 0,
		.build_id_size = path ? sizeof(id) : 0,
		.path = (uintptr_t)path,
		.build_id = path ? (uintptr_t)id : 0,
	};

	if (TEMP_FAILURE_RETRY(ioctl(fd, MAP_QUERY, &query)))
		return errno;
	*out = (struct ksym_user_map){
		.start = query.start,
		.size = query.end - query.start,
		.pgoff = query.offset,
		.path = query.path_size ? path : ANONYMOUS,
		.executable = true,
		.build_id = ksym_build_id_make(id, query.build_id_size),
		.device_major = query.device_major,
		.device_minor = query.device_minor,
		.inode = query.inode,
	};
	return 0;
}
