// SPDX-License-Identifier: MIT
/* Classifies an access by its data source. The classes are perf's, so that the totals agree. */
#include "analysis/c2c.h"
#include "perfdata/data_source.h"

static void count_local_cache(struct ksym_data_source source, enum ksym_c2c_count clean,
			      uint64_t *count)
{
	count[source.snoop & PERF_MEM_SNOOP_HITM ? KSYM_C2C_LOCAL_HITM : clean]++;
	count[KSYM_C2C_LOCAL_PEER] += !!(source.snoop & KSYM_SNOOP_PEER);
}

static void count_dram(struct ksym_data_source source, enum ksym_c2c_count which, uint64_t *count)
{
	count[which]++;
	count[source.snoop & PERF_MEM_SNOOP_HIT ? KSYM_C2C_SHARED : KSYM_C2C_EXCLUSIVE]++;
}

static void count_remote_cache(struct ksym_data_source source, uint64_t *count)
{
	if (source.snoop & PERF_MEM_SNOOP_HIT)
		count[KSYM_C2C_REMOTE_HIT] = 1;
	else if (source.snoop & PERF_MEM_SNOOP_HITM)
		count[KSYM_C2C_REMOTE_HITM] = 1;
	else if (source.snoop & KSYM_SNOOP_PEER)
		count[KSYM_C2C_REMOTE_HIT] = count[KSYM_C2C_REMOTE_PEER] = 1;
}

static void count_load(struct ksym_data_source source, uint64_t *count)
{
	unsigned int hit = source.level & PERF_MEM_LVL_HIT ? source.level : 0;
	/* With hops, "remote" may mean another core of this node. Without, it is all that is known.
	 */
	bool is_remote = source.remote && !source.hops;

	count[KSYM_C2C_LOAD_UNCACHED] = !!(hit & PERF_MEM_LVL_UNC);
	count[KSYM_C2C_LOAD_IO] = !!(hit & PERF_MEM_LVL_IO);
	count[KSYM_C2C_FILL_BUFFER] = !!(hit & PERF_MEM_LVL_LFB);
	count[KSYM_C2C_L1] = !!(hit & PERF_MEM_LVL_L1);
	count[KSYM_C2C_LOAD_MISS] = !!(source.level & PERF_MEM_LVL_MISS);
	if (hit & PERF_MEM_LVL_L2)
		count_local_cache(source, KSYM_C2C_L2, count);
	if (hit & PERF_MEM_LVL_L3)
		count_local_cache(source, KSYM_C2C_LLC, count);
	if (hit & PERF_MEM_LVL_LOC_RAM)
		count_dram(source, KSYM_C2C_LOCAL_DRAM, count);
	if (hit & (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2) || (hit && is_remote))
		count_dram(source, KSYM_C2C_REMOTE_DRAM, count);
	if (source.level & (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2) || is_remote)
		count_remote_cache(source, count);

	count[KSYM_C2C_HITM] = count[KSYM_C2C_LOCAL_HITM] + count[KSYM_C2C_REMOTE_HITM];
	count[KSYM_C2C_PEER] = count[KSYM_C2C_LOCAL_PEER] + count[KSYM_C2C_REMOTE_PEER];
}

static void count_store(unsigned int level, uint64_t *count)
{
	count[KSYM_C2C_STORE_UNCACHED] = level & PERF_MEM_LVL_HIT && level & PERF_MEM_LVL_UNC;
	count[KSYM_C2C_STORE_L1_HIT] = level & PERF_MEM_LVL_HIT && level & PERF_MEM_LVL_L1;
	count[KSYM_C2C_STORE_L1_MISS] = level & PERF_MEM_LVL_MISS && level & PERF_MEM_LVL_L1;
	count[KSYM_C2C_STORE_NO_LEVEL] = !!(level & PERF_MEM_LVL_NA);
}

void ksym_c2c_classify(const struct ksym_perf_sample *sample, struct ksym_c2c_counts *out)
{
	struct ksym_data_source source = ksym_data_source_decode(sample->data_src);
	uint64_t *count = out->of;

	*out = (struct ksym_c2c_counts){ .of[KSYM_C2C_RECORDS] = 1 };
	count[KSYM_C2C_LOCKED] = !!(source.lock & PERF_MEM_LOCK_LOCKED);
	count[KSYM_C2C_BLOCKED_BY_DATA] = !!(source.blocked & PERF_MEM_BLK_DATA);
	count[KSYM_C2C_BLOCKED_BY_ADDRESS] = !!(source.blocked & PERF_MEM_BLK_ADDR);
	if (source.op & PERF_MEM_OP_LOAD) {
		count[KSYM_C2C_LOADS] = 1;
		count[KSYM_C2C_LOAD_CYCLES] = sample->weight;
		count[KSYM_C2C_LOAD_NO_ADDRESS] = !sample->addr;
		if (sample->addr)
			count_load(source, count);
	} else if (source.op & PERF_MEM_OP_STORE) {
		count[KSYM_C2C_STORES] = 1;
		count[KSYM_C2C_STORE_NO_ADDRESS] = !sample->addr;
		if (sample->addr)
			count_store(source.level, count);
	} else {
		count[KSYM_C2C_OTHER] = 1;
	}
}
