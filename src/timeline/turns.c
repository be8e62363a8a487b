// SPDX-License-Identifier: MIT
#include "timeline/turns.h"

enum {
	EARLY_TEXTS_A_JOB = 2
};

struct ksym_error *ksym_turns_start(struct ksym_turns *turns, const struct ksym_visitor *visitor,
				    unsigned int jobs)
{
	*turns = (struct ksym_turns){
		.visitor = visitor,
		.early = turns->early,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.passed = PTHREAD_COND_INITIALIZER,
	};
	while (turns->early.len < (size_t)EARLY_TEXTS_A_JOB * jobs)
		KSYM_TRY_ALLOC(ksym_vec_push(&turns->early, (struct ksym_early_text){ 0 }));
	return NULL;
}

static struct ksym_early_text *place_of(const struct ksym_turns *turns, size_t number)
{
	return &turns->early.at[number % turns->early.len];
}

/* True if it is this piece's turn. Otherwise its text is exchanged for an empty one. */
static bool take_turn(struct ksym_turns *turns, size_t number, struct ksym_buf *text, bool failed)
{
	struct ksym_early_text *place = place_of(turns, number);
	bool is_due;

	pthread_mutex_lock(&turns->lock);
	while (number - turns->turn >= turns->early.len)
		pthread_cond_wait(&turns->passed, &turns->lock);
	is_due = number == turns->turn;
	if (!is_due) {
		struct ksym_buf empty = place->text;

		*place = (struct ksym_early_text){ *text, true, failed };
		*text = empty;
	}
	pthread_mutex_unlock(&turns->lock);
	return is_due;
}

/* Gives the next piece if it is ready, and with it the turn. */
static struct ksym_early_text *pass_turn(struct ksym_turns *turns)
{
	struct ksym_early_text *next;

	pthread_mutex_lock(&turns->lock);
	next = place_of(turns, ++turns->turn);
	if (next->is_ready)
		next->is_ready = false;
	else
		next = NULL;
	pthread_cond_broadcast(&turns->passed);
	pthread_mutex_unlock(&turns->lock);
	return next;
}

static void emit(struct ksym_turns *turns, struct ksym_buf *text, bool failed,
		 struct ksym_error **err)
{
	turns->failed |= failed;
	if (!turns->failed && text->len) {
		*err = turns->visitor->emit(turns->visitor->context, text->data, text->len);
		turns->failed = *err;
	}
	text->len = 0;
}

struct ksym_error *ksym_turns_hand_in(struct ksym_turns *turns, size_t number,
				      struct ksym_buf *text, struct ksym_error *err)
{
	if (!err && text->failed)
		err = ksym_error_nomem();
	if (!take_turn(turns, number, text, err))
		return err;
	emit(turns, text, err, &err);
	for (struct ksym_early_text *next; (next = pass_turn(turns));)
		emit(turns, &next->text, next->failed, &err);
	return err;
}

void ksym_turns_free(struct ksym_turns *turns)
{
	ksym_vec_for_each(early, &turns->early)
		ksym_buf_free(&early->text);
	ksym_vec_free(&turns->early);
}
