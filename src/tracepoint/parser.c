// SPDX-License-Identifier: MIT
/*
 * Parses an argument of a `print fmt` into a tree, and folds its constants. Each parse_ function
 * returns NULL for a syntax error, and each make_ function for a NULL operand.
 */
#include "base/text.h"
#include "tracepoint/expression.h"

/* The limit of the parser's recursion, and of a tree's height. */
enum {
	MAX_NESTING = 256
};

static const struct ksym_trace_type int_type = { 4, true };

/* Where one operator starts with another, the longer comes first. */
static const struct binary_operator {
	const char *text;
	enum ksym_trace_op op;
	int precedence;
} binary_operators[] = {
	{ "||", KSYM_OP_LOGICAL_OR, 1 },
	{ "&&", KSYM_OP_LOGICAL_AND, 2 },
	{ "|", KSYM_OP_OR, 3 },
	{ "^", KSYM_OP_XOR, 4 },
	{ "&", KSYM_OP_AND, 5 },
	{ "==", KSYM_OP_EQUAL, 6 },
	{ "!=", KSYM_OP_NOT_EQUAL, 6 },
	{ "<<", KSYM_OP_SHIFT_LEFT, 8 },
	{ ">>", KSYM_OP_SHIFT_RIGHT, 8 },
	{ "<=", KSYM_OP_LESS_EQUAL, 7 },
	{ ">=", KSYM_OP_GREATER_EQUAL, 7 },
	{ "<", KSYM_OP_LESS, 7 },
	{ ">", KSYM_OP_GREATER, 7 },
	{ "+", KSYM_OP_ADD, 9 },
	{ "-", KSYM_OP_SUBTRACT, 9 },
	{ "*", KSYM_OP_MULTIPLY, 10 },
	{ "/", KSYM_OP_DIVIDE, 10 },
	{ "%", KSYM_OP_REMAINDER, 10 },
};

/* Before Linux 4.1, formats named enumerators instead of giving their values. */
static const struct {
	const char *name;
	uint8_t value;
} known_constants[] = {
	{ "NULL", 0 },
	{ "false", 0 },
	{ "true", 1 },
	{ "HI_SOFTIRQ", 0 },
	{ "TIMER_SOFTIRQ", 1 },
	{ "NET_TX_SOFTIRQ", 2 },
	{ "NET_RX_SOFTIRQ", 3 },
	{ "BLOCK_SOFTIRQ", 4 },
	{ "BLOCK_IOPOLL_SOFTIRQ", 5 },
	{ "TASKLET_SOFTIRQ", 6 },
	{ "SCHED_SOFTIRQ", 7 },
	{ "HRTIMER_SOFTIRQ", 8 },
	{ "RCU_SOFTIRQ", 9 },
	{ "HRTIMER_NORESTART", 0 },
	{ "HRTIMER_RESTART", 1 },
};

/* The helpers whose argument is a field's name. Each also exists as __get_rel_NAME. */
static const struct {
	const char *name;
	enum ksym_trace_op op;
} field_helpers[] = {
	{ "str", KSYM_OP_ARRAY },
	{ "sockaddr", KSYM_OP_ARRAY },
	{ "dynamic_array", KSYM_OP_ARRAY },
	{ "dynamic_array_len", KSYM_OP_ARRAY_LENGTH },
	{ "bitmask", KSYM_OP_PRINT_BITMASK },
	{ "cpumask", KSYM_OP_PRINT_CPUMASK },
};

static const struct print_helper {
	const char *name;
	enum ksym_trace_op op;
	size_t operand_count;
	bool is_u64;
} print_helpers[] = {
	{ "__print_flags", KSYM_OP_PRINT_FLAGS, 2 },
	{ "__print_flags_u64", KSYM_OP_PRINT_FLAGS, 2, true },
	{ "__print_symbolic", KSYM_OP_PRINT_SYMBOLIC, 1 },
	{ "__print_symbolic_u64", KSYM_OP_PRINT_SYMBOLIC, 1, true },
	{ "__print_hex", KSYM_OP_PRINT_HEX, 2 },
	{ "__print_hex_str", KSYM_OP_PRINT_HEX_STR, 2 },
	{ "__print_array", KSYM_OP_PRINT_ARRAY, 3 },
};

static const struct ksym_trace_expr *parse_unary(struct ksym_trace_parser *in);

static bool next_is(struct ksym_trace_parser *in, const char *text)
{
	size_t len = strlen(text);

	while (in->at < in->end && isspace((unsigned char)*in->at))
		in->at++;
	return (size_t)(in->end - in->at) >= len && memcmp(in->at, text, len) == 0;
}

static bool take(struct ksym_trace_parser *in, const char *text)
{
	bool is_next = next_is(in, text);

	if (is_next)
		in->at += strlen(text);
	return is_next;
}

static struct ksym_text_line take_word(struct ksym_trace_parser *in)
{
	struct ksym_text_line word;

	next_is(in, "");
	word = (struct ksym_text_line){ in->at, ksym_trace_word_end(in->at, in->end) };
	in->at = word.end;
	return word;
}

/* Passes `expr` on if `text` follows it. */
static const struct ksym_trace_expr *expect(struct ksym_trace_parser *in,
					    const struct ksym_trace_expr *expr, const char *text)
{
	return expr && take(in, text) ? expr : NULL;
}

static void *store(struct ksym_trace_parser *in, const void *bytes, size_t size)
{
	void *copy = ksym_arena_copy(in->arena, bytes, size);

	in->out_of_memory |= !copy;
	return copy;
}

/* Stores a node with `count` operands, or the constant that it comes to. */
static const struct ksym_trace_expr *make(struct ksym_trace_parser *in, size_t count,
					  struct ksym_trace_expr node)
{
	struct ksym_trace_eval eval = { in->kernel };
	bool is_constant = count;
	uint64_t value;

	node.has_unknown = node.op == KSYM_OP_UNKNOWN;
	for (size_t i = 0; i < count; i++) {
		if (!node.operands[i] || node.operands[i]->height == MAX_NESTING)
			return NULL;
		node.height = KSYM_MAX(node.height, node.operands[i]->height + 1);
		node.has_unknown |= node.operands[i]->has_unknown;
		is_constant &= node.operands[i]->op == KSYM_OP_CONSTANT;
	}
	value = is_constant ? ksym_trace_eval_number(&eval, &node) : 0;
	if (is_constant && !eval.is_invalid && !eval.is_unknown)
		node = (struct ksym_trace_expr){ KSYM_OP_CONSTANT, node.type, .value = value };
	return store(in, &node, sizeof(node));
}

static const struct ksym_trace_expr *make_constant(struct ksym_trace_parser *in, uint64_t value,
						   struct ksym_trace_type type)
{
	return make(in, 0, (struct ksym_trace_expr){ KSYM_OP_CONSTANT, type, .value = value });
}

static const struct ksym_trace_expr *make_cast(struct ksym_trace_parser *in,
					       const struct ksym_trace_expr *operand,
					       struct ksym_trace_type type)
{
	/*
	 * An unknown typedef is taken to keep the value, and to have room for what is computed from
	 * it, as in "(phys_addr_t)REC->pfn << 12". "(foo_t)-1" must still equal a narrow field.
	 */
	if (operand && !type.size && !type.is_pointer) {
		bool is_constant = operand->op == KSYM_OP_CONSTANT;

		if (operand->type.is_pointer || (is_constant && (int64_t)operand->value < 0))
			return operand;
		type = (struct ksym_trace_type){ 8, operand->type.is_signed && !is_constant };
	}
	return make(in, 1, (struct ksym_trace_expr){ KSYM_OP_CAST, type, .operands = { operand } });
}

static const struct ksym_trace_expr *make_binary(struct ksym_trace_parser *in,
						 enum ksym_trace_op op,
						 const struct ksym_trace_expr *a,
						 const struct ksym_trace_expr *b)
{
	struct ksym_trace_expr node = { op, .operands = { a, b } };
	bool is_shift = op == KSYM_OP_SHIFT_LEFT || op == KSYM_OP_SHIFT_RIGHT;

	if (!a || !b)
		return NULL;
	node.type = ksym_trace_common_type(a->type, is_shift ? a->type : b->type,
					   in->kernel->long_size);
	if ((op == KSYM_OP_ADD || op == KSYM_OP_SUBTRACT) && a->type.is_pointer) {
		node.type = a->type;
		/* As in "(struct page *)vmemmap + pfn", which needs the size of the structure. */
		if (!a->type.size || (b->type.is_pointer && a->type.size > 1))
			node.op = KSYM_OP_UNKNOWN;
	}
	a = make(in, 2, node);
	return op <= KSYM_OP_GREATER_EQUAL ? make_cast(in, a, int_type) : a;
}

static const struct ksym_trace_expr *make_index(struct ksym_trace_parser *in,
						const struct ksym_trace_expr *array,
						const struct ksym_trace_expr *index)
{
	if (!array || !array->type.is_pointer || !array->type.size)
		return NULL;
	return make(in, 2,
		    (struct ksym_trace_expr){ KSYM_OP_INDEX,
					      { array->type.size, array->type.is_signed },
					      .operands = { array, index } });
}

static const struct ksym_trace_expr *make_address(struct ksym_trace_parser *in,
						  const struct ksym_trace_expr *operand)
{
	struct ksym_trace_expr node;

	if (operand && operand->op == KSYM_OP_INDEX)
		return make_binary(in, KSYM_OP_ADD, operand->operands[0], operand->operands[1]);
	if (!operand || (operand->op != KSYM_OP_FIELD && operand->op != KSYM_OP_ARRAY))
		return NULL;
	node = *operand;
	node.op = KSYM_OP_ARRAY;
	node.type.is_pointer = true;
	return make(in, 0, node);
}

bool ksym_trace_unescape(struct ksym_trace_parser *in, const char *start, const char *end,
			 struct ksym_bytes *out)
{
	char *text = ksym_arena_alloc(in->arena, (size_t)(end - start) + 1);

	in->out_of_memory |= !text;
	*out = (struct ksym_bytes){ (uint8_t *)text };
	for (const char *at = start; text && at < end; at++) {
		static const char letters[] = "ntr0", meanings[] = "\n\t\r";
		const char *letter = NULL;

		if (*at == '\\' && at + 1 < end)
			letter = strchr(letters, *++at);
		text[out->size++] = *(letter ? meanings + KSYM_MIN(letter - letters, 3) : at);
	}
	return text;
}

/* Appends the inside of a string literal or character constant, whose opening quote was taken. */
static bool take_quoted(struct ksym_trace_parser *in, char quote, struct ksym_buf *text)
{
	const char *start = in->at;

	while (in->at < in->end && *in->at != quote)
		in->at += 1 + (*in->at == '\\' && in->at + 1 < in->end);
	if (in->at == in->end)
		return false;
	ksym_buf_put(text, start, (size_t)(in->at++ - start));
	in->out_of_memory |= text->failed;
	return true;
}

static const struct ksym_trace_expr *parse_quoted(struct ksym_trace_parser *in, const char *quote)
{
	struct ksym_trace_expr node = { KSYM_OP_STRING, { .size = 1, .is_pointer = true } };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const char *start;

	while (take(in, quote)) {
		if (!take_quoted(in, *quote, &text))
			return NULL;
	}
	start = ksym_buf_string(&text);
	if (text.failed || !ksym_trace_unescape(in, start, start + text.len, &node.string))
		return NULL;
	if (*quote == '"')
		return make(in, 0, node);
	return node.string.size == 1 ? make_constant(in, *node.string.data, int_type) : NULL;
}

/* A number has the first type that holds it. A decimal one is unsigned only by its suffix. */
static const struct ksym_trace_expr *parse_number(struct ksym_trace_parser *in,
						  struct ksym_text_line word)
{
	struct ksym_trace_type type = int_type;
	char text[72], *suffix;
	unsigned int longs = 0;
	uint64_t value;

	snprintf(text, sizeof(text), "%.*s", (int)ksym_text_length(&word), word.start);
	value = strtoull(text, &suffix, 0);
	for (; *suffix; suffix++) {
		if (!strchr("uUlL", *suffix))
			return NULL;
		type.is_signed &= tolower(*suffix) != 'u';
		longs += tolower(*suffix) == 'l';
	}
	if (longs)
		type.size = longs > 1 ? 8 : in->kernel->long_size;
	if (value > (type.is_signed && *text != '0' ? INT32_MAX : UINT32_MAX))
		type.size = 8;
	type.is_signed &= !(value >> (8 * type.size - 1));
	return make_constant(in, value, type);
}

/* The "1]" of a probe's __get_str(argv[1]). Gives a field for that one string, or NULL. */
static const struct ksym_trace_field *parse_string_index(struct ksym_trace_parser *in,
							 struct ksym_trace_field field)
{
	struct ksym_text_line word = take_word(in);
	uint64_t index;

	if (!ksym_text_decimal(&word, &index) || index >= field.size / sizeof(uint32_t) ||
	    !take(in, "]"))
		return NULL;
	field.offset += (uint32_t)(index * sizeof(uint32_t));
	field.size = sizeof(uint32_t);
	ksym_trace_field_prepare(&field);
	return store(in, &field, sizeof(field));
}

static const struct ksym_trace_expr *parse_field(struct ksym_trace_parser *in,
						 enum ksym_trace_op op)
{
	/* `ent` is the struct trace_entry at a sample's start. */
	struct ksym_text_line name =
		take(in, "ent.pid") ? ksym_text_of("common_pid") : take_word(in);

	ksym_vec_for_each(field, in->fields) {
		struct ksym_trace_expr node = { op, .field = field };

		if (!ksym_text_equals(&name, field->name))
			continue;
		if (op == KSYM_OP_ARRAY && field->place == KSYM_TRACE_DATA_LOC && take(in, "[") &&
		    !(node.field = parse_string_index(in, *field)))
			return NULL;
		node.type = ksym_trace_field_type(field, in->kernel->long_size);
		if (op == KSYM_OP_ARRAY_LENGTH)
			node.type = (struct ksym_trace_type){ 4 };
		else if (op == KSYM_OP_FIELD && !ksym_trace_is_number(field))
			node.op = KSYM_OP_ARRAY;
		return make(in, 0, node);
	}
	return NULL;
}

/* The { value, "name" } pairs of a helper. A pair without a name ends the table. */
static bool parse_symbols(struct ksym_trace_parser *in, struct ksym_trace_type type,
			  const struct ksym_trace_symbol **link)
{
	while (take(in, ",") && take(in, "{")) {
		const struct ksym_trace_expr *value, *name;
		struct ksym_trace_symbol *symbol;

		if (take(in, "}"))
			continue;
		value = expect(in, make_cast(in, ksym_trace_parse_expr(in), type), ",");
		name = value ? expect(in, ksym_trace_parse_expr(in), "}") : NULL;
		if (!name)
			return false;
		if (name->op != KSYM_OP_STRING)
			link = NULL;
		if (!link || value->op != KSYM_OP_CONSTANT)
			continue;
		symbol = store(in, &(struct ksym_trace_symbol){ value->value, name->string },
			       sizeof(*symbol));
		if (!symbol)
			return false;
		*link = symbol;
		link = &symbol->next;
	}
	return true;
}

static const struct ksym_trace_expr *parse_print_helper(struct ksym_trace_parser *in,
							const struct print_helper *helper)
{
	struct ksym_trace_type value_type = { helper->is_u64 ? 8 : in->kernel->long_size };
	struct ksym_trace_expr node = { helper->op, { .size = 1, .is_pointer = true } };

	for (size_t i = 0; i < helper->operand_count; i++) {
		if ((i && !take(in, ",")) || !(node.operands[i] = ksym_trace_parse_expr(in)))
			return NULL;
	}
	if (helper->op == KSYM_OP_PRINT_FLAGS && node.operands[1]->op != KSYM_OP_STRING)
		return NULL;
	if (helper->op == KSYM_OP_PRINT_FLAGS || helper->op == KSYM_OP_PRINT_SYMBOLIC) {
		node.operands[0] = make_cast(in, node.operands[0], value_type);
		if (!parse_symbols(in, value_type, &node.symbols))
			return NULL;
	}
	return make(in, helper->operand_count, node);
}

/* __print_dynamic_array(field, size of an element) */
static const struct ksym_trace_expr *parse_dynamic_array(struct ksym_trace_parser *in)
{
	struct ksym_trace_parser again = *in;
	const struct ksym_trace_expr *array = expect(in, parse_field(in, KSYM_OP_ARRAY), ",");
	const struct ksym_trace_expr *size = array ? ksym_trace_parse_expr(in) : NULL;
	const struct ksym_trace_expr *count =
		make_binary(in, KSYM_OP_DIVIDE, parse_field(&again, KSYM_OP_ARRAY_LENGTH), size);

	in->out_of_memory |= again.out_of_memory;
	if (!size || size->op != KSYM_OP_CONSTANT)
		return NULL;
	return make(in, 3,
		    (struct ksym_trace_expr){ KSYM_OP_PRINT_ARRAY,
					      .operands = { array, count, size } });
}

static const struct ksym_trace_expr *parse_sizeof(struct ksym_trace_parser *in)
{
	struct ksym_trace_type type, size_type = { in->kernel->long_size };
	const struct ksym_trace_expr *operand;
	const char *at = in->at;

	if (ksym_trace_parse_type(&at, in->end, size_type.size, &type)) {
		in->at = at;
	} else if ((operand = ksym_trace_parse_expr(in))) {
		if (operand->op == KSYM_OP_ARRAY && operand->field->place == KSYM_TRACE_INLINE)
			return make_constant(in, operand->field->size, size_type);
		type = operand->has_unknown ? (struct ksym_trace_type){ 0 } : operand->type;
	} else {
		return NULL;
	}
	if (!type.size && !type.is_pointer)
		return make(in, 0, (struct ksym_trace_expr){ KSYM_OP_UNKNOWN, size_type });
	return make_constant(in, type.is_pointer ? size_type.size : type.size, size_type);
}

/* The kernel's ntohs(), be32_to_cpu() and the like expand to these. */
static const struct ksym_trace_expr *parse_byte_swap(struct ksym_trace_parser *in,
						     struct ksym_text_line bits)
{
	uint64_t count;

	if (!ksym_text_decimal(&bits, &count) || (count != 16 && count != 32 && count != 64))
		return NULL;
	return make(in, 1,
		    (struct ksym_trace_expr){ KSYM_OP_SWAP_BYTES,
					      { (uint8_t)(count / 8) },
					      .operands = { ksym_trace_parse_expr(in) } });
}

/* The arguments of a call, without the parentheses. */
static const struct ksym_trace_expr *parse_call(struct ksym_trace_parser *in,
						struct ksym_text_line name)
{
	struct ksym_trace_parser prefix = { name.start, name.end };

	if (ksym_text_equals(&name, "sizeof"))
		return parse_sizeof(in);
	if (ksym_text_equals(&name, "__print_dynamic_array"))
		return parse_dynamic_array(in);
	if (ksym_text_equals(&name, "__builtin_expect")) {
		const struct ksym_trace_expr *value = expect(in, ksym_trace_parse_expr(in), ",");

		return value && ksym_trace_parse_expr(in) ? value : NULL;
	}
	if (ksym_text_equals(&name, "__builtin_constant_p")) {
		const struct ksym_trace_expr *value = ksym_trace_parse_expr(in);

		return value ? make_constant(in, value->op == KSYM_OP_CONSTANT, int_type) : NULL;
	}
	if (take(&prefix, "__builtin_bswap") || take(&prefix, "__fswab"))
		return parse_byte_swap(in, (struct ksym_text_line){ prefix.at, name.end });
	for (size_t i = 0; i < ARRAY_SIZE(print_helpers); i++) {
		if (ksym_text_equals(&name, print_helpers[i].name))
			return parse_print_helper(in, &print_helpers[i]);
	}
	if (!take(&prefix, "__get_rel_") && !take(&prefix, "__get_"))
		return NULL;
	name.start = prefix.at;
	for (size_t i = 0; i < ARRAY_SIZE(field_helpers); i++) {
		if (ksym_text_equals(&name, field_helpers[i].name))
			return parse_field(in, field_helpers[i].op);
	}
	return NULL;
}

static const struct ksym_trace_expr *parse_primary(struct ksym_trace_parser *in)
{
	struct ksym_text_line word;

	if (next_is(in, "\"") || next_is(in, "'"))
		return parse_quoted(in, *in->at == '"' ? "\"" : "'");
	if (take(in, "REC->") || take(in, "(REC)->"))
		return parse_field(in, KSYM_OP_FIELD);
	if (take(in, "("))
		return expect(in, ksym_trace_parse_expr(in), ")");

	word = take_word(in);
	if (word.start == word.end)
		return NULL;
	if (isdigit((unsigned char)*word.start))
		return parse_number(in, word);
	if (take(in, "("))
		return expect(in, parse_call(in, word), ")");
	for (size_t i = 0; i < ARRAY_SIZE(known_constants); i++) {
		if (ksym_text_equals(&word, known_constants[i].name))
			return make_constant(in, known_constants[i].value, int_type);
	}
	return make(in, 0, (struct ksym_trace_expr){ KSYM_OP_UNKNOWN, int_type });
}

/* A lone word in parentheses is a type if an operand follows it. */
static bool take_cast(struct ksym_trace_parser *in, struct ksym_trace_type *type)
{
	struct ksym_trace_parser ahead = *in;
	const char *start;
	bool is_type;

	if (!take(&ahead, "("))
		return false;
	start = ahead.at;
	is_type = ksym_trace_parse_type(&ahead.at, ahead.end, in->kernel->long_size, type);
	if (ahead.at == start || !take(&ahead, ")"))
		return false;
	if (!is_type && !next_is(&ahead, "(") && !next_is(&ahead, "~") &&
	    ksym_trace_word_end(ahead.at, ahead.end) == ahead.at)
		return false;
	in->at = ahead.at;
	return true;
}

static const struct ksym_trace_expr *parse_prefixed(struct ksym_trace_parser *in)
{
	const struct ksym_trace_expr *expr;
	struct ksym_trace_type type;

	if (take(in, "(bool)"))
		return make_binary(in, KSYM_OP_NOT_EQUAL, parse_unary(in),
				   make_constant(in, 0, int_type));
	if (take_cast(in, &type))
		return make_cast(in, parse_unary(in), type);
	if (take(in, "!"))
		return make_binary(in, KSYM_OP_EQUAL, parse_unary(in),
				   make_constant(in, 0, int_type));
	if (take(in, "~"))
		return make_binary(in, KSYM_OP_XOR, parse_unary(in),
				   make_constant(in, UINT64_MAX, int_type));
	if (take(in, "-"))
		return make_binary(in, KSYM_OP_SUBTRACT, make_constant(in, 0, int_type),
				   parse_unary(in));
	if (take(in, "+"))
		return parse_unary(in);
	if (take(in, "*"))
		return make_index(in, parse_unary(in), make_constant(in, 0, int_type));
	if (take(in, "&"))
		return make_address(in, parse_unary(in));

	for (expr = parse_primary(in); expr && take(in, "[");)
		expr = make_index(in, expr, expect(in, ksym_trace_parse_expr(in), "]"));
	return expr;
}

static const struct ksym_trace_expr *parse_unary(struct ksym_trace_parser *in)
{
	const struct ksym_trace_expr *expr = ++in->depth < MAX_NESTING ? parse_prefixed(in) : NULL;

	in->depth--;
	return expr;
}

static const struct binary_operator *take_operator(struct ksym_trace_parser *in, int precedence)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary_operators); i++) {
		const struct binary_operator *found = &binary_operators[i];

		if (next_is(in, found->text))
			return found->precedence > precedence && take(in, found->text) ? found
										       : NULL;
	}
	return NULL;
}

/* Takes the operators that bind more tightly than `precedence`. */
static const struct ksym_trace_expr *parse_binary(struct ksym_trace_parser *in, int precedence)
{
	const struct ksym_trace_expr *expr = parse_unary(in);
	const struct binary_operator *found;

	while (expr && (found = take_operator(in, precedence)))
		expr = make_binary(in, found->op, expr, parse_binary(in, found->precedence));
	return expr;
}

const struct ksym_trace_expr *ksym_trace_parse_expr(struct ksym_trace_parser *in)
{
	const struct ksym_trace_expr *condition = parse_binary(in, 0), *a, *b;
	struct ksym_trace_type type;

	if (!condition || !take(in, "?"))
		return condition;
	in->depth++;
	a = take(in, ":") ? condition : expect(in, ksym_trace_parse_expr(in), ":");
	b = a ? ksym_trace_parse_expr(in) : NULL;
	in->depth--;
	/* Nested "a ?: b" shares its operand, and would take exponential time to evaluate. */
	if (!b || (a == condition && a->height > 2))
		return NULL;
	type = a->type.is_pointer ? a->type
				  : ksym_trace_common_type(a->type, b->type, in->kernel->long_size);
	return make(in, 3,
		    (struct ksym_trace_expr){ KSYM_OP_CONDITIONAL, type,
					      .operands = { condition, a, b } });
}
