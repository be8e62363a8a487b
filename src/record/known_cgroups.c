// SPDX-License-Identifier: MIT
#include "record/known_cgroups.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include "perfdata/encode.h"
#include "record/ring.h"

/* The id is the file handle. Containers may deny that call; on 64 bits it is the inode's too. */
static uint64_t id_of(const FTSENT *dir)
{
	union {
		struct file_handle head;
		char room[sizeof(struct file_handle) + sizeof(uint64_t)];
	} handle = { .head.handle_bytes = sizeof(uint64_t) };
	struct stat info;
	int mount;

	if (!name_to_handle_at(AT_FDCWD, dir->fts_path, &handle.head, &mount, 0))
		return ksym_load_u64(handle.head.f_handle, false);
	return stat(dir->fts_path, &info) ? 0 : info.st_ino;
}

static void close_tree(FTS **tree)
{
	if (*tree)
		fts_close(*tree);
}

struct ksym_error *ksym_known_cgroups_scan(struct ksym_known_cgroups *cgroups,
					   const struct ksym_system *system,
					   const struct ksym_perf_header *header,
					   struct ksym_buf *out)
{
	KSYM_AUTO(close_tree) FTS *tree = NULL;
	struct ksym_sysfs_value root;
	const FTSENT *entry;

	KSYM_TRY(ksym_find_cgroup_root(system, &root));
	tree = fts_open((char *[]){ root.text, NULL },
			FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
	if (!tree)
		return ksym_error_os(errno, "%s", root.text);
	while ((entry = fts_read(tree))) {
		struct ksym_perf_sideband record = { .type = PERF_RECORD_CGROUP };

		if (entry->fts_info != FTS_D)
			continue;
		record.cgroup.id = id_of(entry);
		record.cgroup.path = entry->fts_level ? entry->fts_path + strlen(root.text) : "/";
		if (!record.cgroup.id || ksym_map_get(&cgroups->known, record.cgroup.id))
			continue;
		KSYM_TRY_ALLOC(ksym_map_put(&cgroups->known, record.cgroup.id, cgroups));
		ksym_perf_sideband_encode(header, &record, out);
	}
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}

struct ksym_error *ksym_known_cgroups_follow(struct ksym_known_cgroups *cgroups,
					     const struct ksym_system *system,
					     const struct ksym_perf_header *header,
					     const struct ksym_buf *records, struct ksym_buf *out)
{
	struct ksym_perf_sideband created;
	struct ksym_perf_sample sample;
	struct ksym_perf_record record;
	bool has_scanned = false;

	ksym_records_for_each(record, records) {
		if (record.type == PERF_RECORD_CGROUP &&
		    ksym_perf_sideband_decode(header, &record, &created))
			KSYM_TRY_ALLOC(ksym_map_put(&cgroups->known, created.cgroup.id, cgroups));
	}
	ksym_records_for_each(record, records) {
		if (record.type != PERF_RECORD_SAMPLE ||
		    !ksym_perf_sample_decode(header, &record, &sample) ||
		    ksym_map_get(&cgroups->known, sample.cgroup))
			continue;
		if (!has_scanned)
			KSYM_TRY(ksym_known_cgroups_scan(cgroups, system, header, out));
		has_scanned = true;
		KSYM_TRY_ALLOC(ksym_map_put(&cgroups->known, sample.cgroup, cgroups));
	}
	return NULL;
}

void ksym_known_cgroups_free(struct ksym_known_cgroups *cgroups)
{
	ksym_map_free(&cgroups->known);
}
