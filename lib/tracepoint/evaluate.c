/* Works out the value of an expression for one payload. */
#include "expression.h"

static u64 divide(u64 left, u64 right, bool is_signed, bool want_remainder)
{
	if (!right)
		return 0;
	if (!is_signed)
		return want_remainder ? left % right : left / right;
	if ((s64)right == -1)
		return want_remainder ? 0 : -left;
	return (u64)(want_remainder ? (s64)left % (s64)right : (s64)left / (s64)right);
}

static bool is_less(u64 a, u64 b, bool is_signed)
{
	return is_signed ? (s64)a < (s64)b : a < b;
}

static u64 operate(enum operation operation, u64 left, u64 right, bool is_signed)
{
	switch (operation) {
	case OP_OR_ELSE:
		return left || right;
	case OP_AND_ALSO:
		return left && right;
	case OP_OR:
		return left | right;
	case OP_XOR:
		return left ^ right;
	case OP_AND:
		return left & right;
	case OP_EQUAL:
		return left == right;
	case OP_UNEQUAL:
		return left != right;
	case OP_LESS:
		return is_less(left, right, is_signed);
	case OP_GREATER:
		return is_less(right, left, is_signed);
	case OP_AT_MOST:
		return !is_less(right, left, is_signed);
	case OP_AT_LEAST:
		return !is_less(left, right, is_signed);
	case OP_SHIFT_LEFT:
		return right > 63 ? 0 : left << right;
	case OP_SHIFT_RIGHT:
		return right > 63 ? 0 : is_signed ? (u64)((s64)left >> right) : left >> right;
	case OP_ADD:
		return left + right;
	case OP_SUBTRACT:
		return left - right;
	case OP_MULTIPLY:
		return left * right;
	default:
		return divide(left, right, is_signed, operation == OP_REMAINDER);
	}
}

static u64 operand(const struct node *node, int index, struct byte_span raw)
{
	return expression_value(node->operands[index], raw);
}

static u64 binary_value(const struct node *node, struct byte_span raw)
{
	u64 left = integer_convert(operand(node, 0, raw), node->operand_type);
	u64 right = integer_convert(operand(node, 1, raw), node->operand_type);

	return operate(node->operation, left, right, node->operand_type.is_signed);
}

u64 expression_value(const struct node *node, struct byte_span raw)
{
	switch (node->kind) {
	case NODE_NUMBER:
		return node->number;
	case NODE_FIELD:
		return field_integer(node->field, raw);
	case NODE_LENGTH:
		return field_bytes(node->field, raw).size;
	case NODE_INDEX:
		return field_item(node->field, raw, operand(node, 0, raw));
	case NODE_CAST:
		return integer_convert(operand(node, 0, raw), node->type);
	case NODE_BINARY:
		return integer_convert(binary_value(node, raw), node->type);
	case NODE_CONDITIONAL:
		return integer_convert(operand(node, operand(node, 0, raw) ? 1 : 2, raw),
				       node->type);
	default:
		return 1;
	}
}
