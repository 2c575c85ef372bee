/* A function's parameters and result, from its debug information. */
#include <dwarf.h>

#include "state.h"
#include "tpprof/symbol/functions.h"

#define NO_REGISTER UINT8_MAX
#define LARGEST_IN_REGISTERS 16

enum passing {
	IN_INTEGER_REGISTER,
	ELSEWHERE, /* void, or a floating-point number: it takes no integer register */
	UNKNOWN,   /* a structure or the like */
};

struct signature_search {
	u64 address;
	const char *name; /* if it is for an inlined function */
	Dwarf_Die found;
};

static u64 number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value);
	return value;
}

static bool is_inlined(Dwarf_Die *function)
{
	return number_of(function, DW_AT_inline) & DW_INL_inlined;
}

static bool flag_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	bool value = false;

	dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &value);
	return value;
}

static int stop_at_first(UNUSED Dwarf_Die *instance, void *found)
{
	*(bool *)found = true;
	return DWARF_CB_ABORT;
}

/* gcc marks a function as inlined even if it has only made a copy of it. */
static bool has_inlined_instances(Dwarf_Die *copy)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;
	bool found = false;

	if (dwarf_formref_die(dwarf_attr(copy, DW_AT_abstract_origin, &attribute), &origin))
		dwarf_func_inline_instances(&origin, stop_at_first, &found);
	return found;
}

static int test_function(Dwarf_Die *function, void *context)
{
	struct signature_search *search = context;

	search->found = *function;
	if (search->name)
		return !strcmp(dwarf_diename(function) ?: "", search->name) && is_inlined(function);
	return dwarf_haspc(function, search->address) == 1;
}

static Dwarf *dwarf_with_locations(struct binary *binary)
{
	struct image *image = elf_dwarf_image(binary);

	if (image)
		image->wants_locations = true;
	return elf_lines(binary) ? image_dwarf(binary->elf.lines_image) : NULL;
}

static bool find_function(struct binary *binary, struct signature_search *search)
{
	Dwarf *dwarf = dwarf_with_locations(binary);
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;

	while (dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL))
		if ((search->name || dwarf_haspc(&root, search->address) == 1) &&
		    dwarf_getfuncs(&root, test_function, search, 0) > 0)
			return true;
	return false;
}

bool binary_has_inlined(struct binary *binary, const char *name)
{
	return find_function(binary, &(struct signature_search){ .name = name });
}

/* The type of @owner, without typedefs and qualifiers. False for void. */
static bool type_of(Dwarf_Die *owner, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &attribute), type) &&
	       !dwarf_peel_type(type, type);
}

static enum passing classify(Dwarf_Die *owner, struct scalar *scalar)
{
	Dwarf_Die type;
	u64 encoding;
	int tag, size;

	*scalar = (struct scalar){ .kind = SCALAR_NONE };
	if (!type_of(owner, &type))
		return ELSEWHERE;
	tag = dwarf_tag(&type);
	size = dwarf_bytesize(&type);
	encoding = number_of(&type, DW_AT_encoding);
	if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	    tag == DW_TAG_rvalue_reference_type) {
		*scalar = (struct scalar){ SCALAR_ADDRESS, sizeof(u64) };
		return IN_INTEGER_REGISTER;
	}
	if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
		return ELSEWHERE;
	if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) || size < 1 || size > 8 ||
	    size & (size - 1))
		return UNKNOWN;
	scalar->size = (u8)size;
	scalar->kind = !encoding || encoding == DW_ATE_signed || encoding == DW_ATE_signed_char
			       ? SCALAR_SIGNED
			       : SCALAR_UNSIGNED;
	return IN_INTEGER_REGISTER;
}

/* Optimized code says where each parameter is from its first instruction on. */
static u8 stated_register(Dwarf_Die *parameter, u64 address)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	if (!dwarf_attr(parameter, DW_AT_location, &attribute) ||
	    dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) != 1 ||
	    count != 1 || operations->atom < DW_OP_reg0 || operations->atom > DW_OP_reg31)
		return NO_REGISTER;
	return operations->atom - DW_OP_reg0;
}

/* The registers that the ABI gives out in turn, by their numbers in DWARF. */
struct register_queue {
	const u8 *numbers;
	u32 left;
};

static struct register_queue abi_registers(unsigned machine, Dwarf_Die *function)
{
	static const u8 x86[] = { 5, 4, 1, 2, 8, 9 }, arm64[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
	static const u8 x86_go[] = { 0, 3, 2, 5, 4, 8, 9, 10 };
	struct scalar result;
	Dwarf_Die type, unit;
	int language = dwarf_diecu(function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	if (machine == EM_AARCH64)
		return (struct register_queue){ arm64, ARRAY_SIZE(arm64) };
	if (language == DW_LANG_Go)
		return (struct register_queue){ x86_go, ARRAY_SIZE(x86_go) };
	if (classify(function, &result) != UNKNOWN)
		return (struct register_queue){ x86, ARRAY_SIZE(x86) };
	/* A large result goes through a hidden first argument. A small one may or may not. */
	if (type_of(function, &type) && dwarf_bytesize(&type) > LARGEST_IN_REGISTERS)
		return (struct register_queue){ x86 + 1, ARRAY_SIZE(x86) - 1 };
	return (struct register_queue){ 0 };
}

static void add_parameter(struct signature *signature, Dwarf_Die *die, u64 address,
			  struct register_queue *abi)
{
	struct parameter parameter = { dwarf_diename(die), .dwarf_register = NO_REGISTER };
	enum passing passing = classify(die, &parameter.type);

	if (passing == UNKNOWN)
		abi->left = 0;
	if (passing != IN_INTEGER_REGISTER)
		return;
	if (abi->left) {
		parameter.dwarf_register = *abi->numbers++;
		abi->left--;
	} else {
		parameter.dwarf_register = stated_register(die, address);
	}
	if (parameter.dwarf_register != NO_REGISTER && signature->count < PARAMETERS_MAX)
		signature->parameters[signature->count++] = parameter;
}

bool binary_signature(struct binary *binary, u64 address, bool follows_abi,
		      struct signature *signature)
{
	struct signature_search search = { .address = address };
	struct register_queue abi = { 0 };
	Dwarf_Die *function = &search.found, child, type;

	if (!find_function(binary, &search))
		return false;
	/* An assembler describes its functions too, but knows nothing of their types. */
	if (type_of(function, &type) && dwarf_tag(&type) == DW_TAG_unspecified_type)
		return false;
	*signature = (struct signature){
		.is_also_inlined =
			follows_abi ? is_inlined(function) : has_inlined_instances(function),
	};
	/* A compiler marks a function whose convention it has changed. */
	if (follows_abi && number_of(function, DW_AT_calling_convention) != DW_CC_nocall) {
		classify(function, &signature->result);
		abi = abi_registers(binary->elf.image->header.e_machine, function);
	}
	for (int end = dwarf_child(function, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;
		/* Go lists the results after the parameters. */
		if (flag_of(&child, DW_AT_variable_parameter)) {
			classify(&child, &signature->result);
			break;
		}
		/* clang 14 drops a local function's unused parameter without that mark. */
		if (!dwarf_hasattr(&child, DW_AT_location) && !flag_of(function, DW_AT_external))
			abi.left = 0;
		add_parameter(signature, &child, address, &abi);
	}
	return true;
}
