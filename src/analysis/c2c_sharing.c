// SPDX-License-Identifier: MIT
/* Tells false sharing of a cache line from true sharing, by who reads and writes each member. */
#include <math.h>

#include "analysis/c2c.h"

enum {
	MAX_MEMBERS = 512 /* one for each byte of the largest line, doubled */
};

/* The odds below which a party's lack of samples in a member is taken for no chance. */
#define ODDS_ALONE 0.05
#define ODDS_BESIDE_TRUE_SHARING 0.001

/* Of one member. */
struct tally {
	uint32_t users;
	uint64_t samples_elsewhere; /* the most that a party has in the line with none in the member
				     */
};

struct use {
	bool reads, writes;
};

static int compare_offsets(const void *left, const void *right)
{
	const struct ksym_c2c_access *a = *(struct ksym_c2c_access *const *)left;
	const struct ksym_c2c_access *b = *(struct ksym_c2c_access *const *)right;

	return KSYM_COMPARE(a->offset, b->offset) ?: strcmp(a->member ?: "", b->member ?: "");
}

static int compare_parties(const void *left, const void *right)
{
	return KSYM_COMPARE((*(struct ksym_c2c_access *const *)left)->party,
			    (*(struct ksym_c2c_access *const *)right)->party);
}

/* Its index, or the number of members if it is none of them. */
static size_t find_member(const struct ksym_c2c_line *line, const struct ksym_c2c_access *access)
{
	size_t i = 0;

	while (i < line->members.len &&
	       (line->members.at[i].name != access->member ||
		line->members.at[i].variable != access->variable ||
		(!access->member && line->members.at[i].offset != access->offset)))
		i++;
	return i;
}

static void add_party(struct ksym_c2c_parties *parties, int32_t party)
{
	if (parties->count < KSYM_C2C_LISTED_PARTIES)
		parties->first[parties->count] = party;
	parties->count++;
}

/* Adds the party of access `*next` to the members, and moves on to the next party. */
static void count_party(struct ksym_c2c_line *line, size_t *next, struct tally *tallies)
{
	int32_t party = line->accesses.at[*next]->party;
	struct use uses[MAX_MEMBERS + 1];
	uint64_t samples = 0;

	memset(uses, 0, (line->members.len + 1) * sizeof(uses[0]));
	for (; *next < line->accesses.len && line->accesses.at[*next]->party == party; ++*next) {
		const struct ksym_c2c_access *access = line->accesses.at[*next];
		struct use *use = &uses[find_member(line, access)];

		use->reads |= access->sums[KSYM_C2C_LOADS] != 0;
		use->writes |= access->writes;
		samples += access->samples;
	}
	for (size_t i = 0; i < line->members.len; i++) {
		if (uses[i].reads)
			add_party(&line->members.at[i].readers, party);
		if (uses[i].writes)
			add_party(&line->members.at[i].writers, party);
		if (uses[i].reads || uses[i].writes)
			tallies[i].users++;
		else
			tallies[i].samples_elsewhere =
				KSYM_MAX(tallies[i].samples_elsewhere, samples);
	}
}

static unsigned int judge(const struct ksym_c2c_line *line, const struct tally *tallies)
{
	uint64_t elsewhere = 0;
	bool is_true = false;
	double odds;

	for (size_t i = 0; i < line->members.len; i++) {
		if (!line->members.at[i].writers.count)
			continue;
		is_true |= tallies[i].users > 1;
		elsewhere = KSYM_MAX(elsewhere, tallies[i].samples_elsewhere);
	}
	/* Of so many samples missing one member, if the party used all members equally. */
	odds = pow(1 - 1.0 / (double)line->members.len, (double)elsewhere);
	if (is_true)
		return KSYM_SHARING_TRUE |
		       (odds < ODDS_BESIDE_TRUE_SHARING ? KSYM_SHARING_FALSE : 0);
	return odds < ODDS_ALONE ? KSYM_SHARING_FALSE : 0;
}

struct ksym_error *ksym_c2c_find_sharing(struct ksym_c2c_line *line)
{
	struct tally tallies[MAX_MEMBERS] = { 0 };

	ksym_sort(line->accesses.at, line->accesses.len, sizeof(line->accesses.at[0]),
		  compare_offsets);
	ksym_vec_for_each(access, &line->accesses) {
		struct ksym_c2c_member member = { (*access)->member, (*access)->offset,
						  (*access)->variable };

		if (find_member(line, *access) == line->members.len &&
		    line->members.len < MAX_MEMBERS)
			KSYM_TRY_ALLOC(ksym_vec_push(&line->members, member));
	}

	ksym_sort(line->accesses.at, line->accesses.len, sizeof(line->accesses.at[0]),
		  compare_parties);
	for (size_t next = 0; next < line->accesses.len;)
		count_party(line, &next, tallies);
	line->sharing = judge(line, tallies);
	return NULL;
}
