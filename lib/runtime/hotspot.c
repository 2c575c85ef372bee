/*
 * Steps over the frames of HotSpot on x86-64. A compiled frame has a fixed size and no frame
 * pointer. An interpreted one has a frame pointer, with its method and its place below that. Most
 * of the care is for the innermost frame, which may be only half built.
 */
#include "hotspot.h"

#include "tpprof/base/words.h"
#include "tpprof/symbol/language.h"

/* DWARF's numbers. The interpreter enters a method with it in rbx, and the caller's sp in r13. */
enum {
	RAX = 0,
	RBX = 3,
	R13 = 13
};

/* From an interpreted frame's frame pointer. */
enum {
	CALLER_SP = -8,
	SP_AT_CALL = -16,
	METHOD = -24,
	BYTECODE = -64
};

enum {
	PUSH_RBP = 0x55,
	POP_RBP = 0x5d,
	RETURN = 0xc3,
	CALL = 0xe8,
	JUMP = 0xe9
};

#define ARGUMENTS_SIZE_MAX 4096 /* that lie between sp and the caller's sp */
#define RETURN_SLACK 256        /* by which sp is still too low just after a return */
#define STUB_FRAME_MAX 4096
#define PROLOGUE_MAX 40

struct step {
	struct hotspot *vm;
	struct generated_frame *frame;
	u64 time;
	bool is_off_copy;
};

static bool recognises(const struct mmap_record *mmap)
{
	return starts_with(path_basename(mmap->path), "libjvm.so");
}

static void *process_new(const struct runtime_context *context, s32 pid,
			 const struct mmap_record *mmap)
{
	struct hotspot *vm = mem_new(struct hotspot);

	vm->context = context;
	vm->pid = pid;
	vm->library = *mmap;
	vm->library.path = mem_strdup(mmap->path);
	return vm;
}

static void process_free(void *state)
{
	struct hotspot *vm = state;

	map_for_each(slot, &vm->blobs)
		hotspot_blob_free(slot->pointer);
	map_for_each(slot, &vm->methods)
		hotspot_method_free(slot->pointer);
	map_release(&vm->blobs);
	map_release(&vm->segments);
	map_release(&vm->methods);
	vec_release(&vm->heaps);
	free((char *)vm->library.path);
	free(vm);
}

static u64 word_at(struct step *step, u64 address)
{
	u64 value = 0;

	step->is_off_copy |= !generated_read(step->frame, address, &value);
	return value;
}

static u64 register_value(const struct step *step, int number)
{
	return step->frame->known >> number & 1 ? step->frame->registers[number] : 0;
}

/* r13, if it holds the caller's sp; else 0. */
static u64 passed_sp(const struct step *step)
{
	u64 value = register_value(step, R13);

	return value - step->frame->sp <= ARGUMENTS_SIZE_MAX ? value : 0;
}

static bool is_in_interpreter(const struct hotspot *vm, u64 pc)
{
	return pc >= vm->interpreter_start && pc < vm->interpreter_end;
}

static bool code_is(const struct code_blob *blob, u64 pc, const char *bytes)
{
	u64 offset = pc - blob->code_start;

	return offset < blob->code.size && strlen(bytes) <= blob->code.size - offset &&
	       !memcmp(blob->code.data + offset, bytes, strlen(bytes));
}

static u8 code_at(const struct code_blob *blob, u64 pc)
{
	return pc - blob->code_start < blob->code.size ? blob->code.data[pc - blob->code_start] : 0;
}

static bool is_deoptimized(const struct code_blob *blob, u64 pc)
{
	return blob->method && (pc == blob->deopt[0] || pc == blob->deopt[1]);
}

/* Whether a call in the JVM's generated code can have left @pc on the stack. */
static bool is_return_address(struct step *step, u64 pc)
{
	const struct code_blob *blob;

	if (is_in_interpreter(step->vm, pc) || pc == step->vm->call_stub_return)
		return true;
	blob = hotspot_blob(step->vm, pc, step->time);
	/* A direct call, or one through a register. */
	return blob && (is_deoptimized(blob, pc) || code_at(blob, pc - 5) == CALL ||
			(code_at(blob, pc - 2) == 0xff && code_at(blob, pc - 1) >> 3 == 0xd0 >> 3));
}

static bool go_to(struct step *step, u64 pc, u64 sp, u64 fp)
{
	if (step->is_off_copy || !is_return_address(step, pc))
		return false;
	step->frame->pc = pc;
	step->frame->sp = sp;
	step->frame->fp = fp;
	return true;
}

/* Over a frame of @size bytes, with its return address. rbp has not been changed yet, or again. */
static bool leave_partial(struct step *step, u64 size)
{
	u64 sp = step->frame->sp + size;

	return go_to(step, word_at(step, sp - 8), sp, step->frame->fp);
}

static bool leave_fixed(struct step *step, u64 size)
{
	u64 sp = step->frame->sp + size;

	return go_to(step, word_at(step, sp - 8), sp, word_at(step, sp - 16));
}

static bool leave_by_pointer(struct step *step, u64 caller_sp)
{
	u64 fp = step->frame->fp;

	return go_to(step, word_at(step, fp + 8), caller_sp, word_at(step, fp));
}

/* Through the stub by which the JVM's C++ calls Java. The unwinder checks the return address. */
static bool leave_to_native(struct step *step)
{
	struct generated_frame *frame = step->frame;

	frame->pc = word_at(step, frame->fp + 8);
	frame->sp = frame->fp + 16;
	frame->fp = word_at(step, frame->fp);
	return !step->is_off_copy;
}

static bool name_interpreted(struct step *step, u64 address, u64 bytecode)
{
	struct java_method *method = hotspot_method(step->vm, address, step->time);
	struct map_slot *slot;
	s64 index;

	if (!method)
		return false;
	index = bytecode - method->code_start < method->code_size
			? (s64)(bytecode - method->code_start)
			: -1;
	slot = map_insert(&method->addresses, (u64)index);
	if (!slot->number) {
		struct source_frame source = hotspot_source(method, index);

		slot->number = binaries_add_language_frames(step->vm->context->binaries,
							    LANGUAGE_JAVA, &source, 1);
	}
	step->frame->name = slot->number;
	return true;
}

/* While it makes room for the locals, the interpreter keeps the return address in rax. */
static bool leave_entering(struct step *step, u64 caller_sp)
{
	struct generated_frame *frame = step->frame;

	if (!name_interpreted(step, register_value(step, RBX), 0))
		return false;
	if (frame->fp - frame->sp < -METHOD)
		return leave_by_pointer(step, caller_sp);
	return go_to(step, word_at(step, frame->sp), caller_sp, frame->fp) ||
	       go_to(step, register_value(step, RAX), caller_sp, frame->fp);
}

/* A frame that is making a call has noted its sp: as an address, or later as an index from fp. */
static bool is_innermost(struct step *step)
{
	s64 noted = (s64)word_at(step, step->frame->fp + SP_AT_CALL);
	u64 sp = noted < 0 ? step->frame->fp + (u64)noted * 8 : (u64)noted;

	return !noted || step->frame->sp + RETURN_SLACK >= sp;
}

static bool leave_interpreted(struct step *step)
{
	struct generated_frame *frame = step->frame;
	u64 fp = frame->fp, bytecode;

	frame->name = 0;
	if (frame->interrupted && passed_sp(step))
		return leave_entering(step, passed_sp(step));
	if (fp - frame->sp > MIB)
		return false;
	if (frame->interrupted && fp - frame->sp < -METHOD)
		return leave_entering(step, word_at(step, fp + CALLER_SP));
	if (frame->interrupted && !is_innermost(step))
		return false;
	/* The place in the frame is brought up to date only for a call. */
	bytecode = frame->interrupted ? register_value(step, R13) : word_at(step, fp + BYTECODE);
	return name_interpreted(step, word_at(step, fp + METHOD), bytecode) &&
	       leave_by_pointer(step, word_at(step, fp + CALLER_SP));
}

/*
 * Follows the instructions from @entry to @pc. If they are all of the kinds that build a frame,
 * returns its size so far; else 0.
 */
static u64 size_in_prologue(const struct code_blob *blob, u64 entry, u64 pc, bool *has_new_fp)
{
	u64 size = 8, at = entry;

	*has_new_fp = false;
	while (at < pc && pc - entry < PROLOGUE_MAX) {
		if (code_at(blob, at) == PUSH_RBP) {
			size += 8;
			at++;
		} else if (code_is(blob, at, "\x48\x8b\xec")) { /* mov %rsp, %rbp */
			*has_new_fp = true;
			at += 3;
		} else if (code_is(blob, at, "\x48\x83\xec")) { /* sub $byte, %rsp */
			size += code_at(blob, at + 3);
			at += 4;
		} else if (code_is(blob, at, "\x48\x81\xec")) { /* sub $word, %rsp */
			size += code_at(blob, at + 3) | code_at(blob, at + 4) << 8;
			at += 7;
		} else if (code_is(blob, at, "\x89\x84\x24")) { /* a probe for stack overflow */
			at += 7;
		} else {
			return 0;
		}
	}
	return at == pc ? size : 0;
}

/* The frame ends in: add $size, %rsp; pop %rbp; cmp POLL(%r15), %rsp; ja SAFEPOINT; ret. */
static bool is_after_frame(const struct code_blob *blob, u64 pc)
{
	return code_at(blob, pc) == RETURN || code_is(blob, pc, "\x49\x3b\xa7") ||
	       code_is(blob, pc, "\x49\x3b\x67") ||
	       (code_is(blob, pc, "\x0f\x87") && code_at(blob, pc + 6) == RETURN);
}

/* For an interrupted frame that may be in its first or last instructions. */
static bool is_at_edge(struct step *step, const struct code_blob *blob, u64 entry, bool *left)
{
	u64 pc = step->frame->pc;
	bool has_new_fp;
	u64 size = size_in_prologue(blob, entry, pc, &has_new_fp);

	if (size)
		*left = has_new_fp ? leave_fixed(step, size) : leave_partial(step, size);
	else if (code_at(blob, pc) == POP_RBP)
		*left = leave_fixed(step, 16);
	else if (is_after_frame(blob, pc))
		*left = leave_partial(step, 8);
	else
		return false;
	return true;
}

static bool leave_compiled(struct step *step, struct code_blob *blob)
{
	struct generated_frame *frame = step->frame;
	u64 pc = frame->pc, entry = blob->entry;
	bool left;

	/* The JVM has sent this frame's return to a handler, and kept the true pc in the frame. */
	if (!frame->interrupted && is_deoptimized(blob, pc))
		pc = word_at(step, frame->sp + blob->original_pc);
	if (frame->interrupted && pc >= blob->stubs) {
		frame->name = hotspot_name_label(step->vm, "[call stub]");
		return leave_partial(step, 8);
	}
	frame->name = hotspot_name_compiled(step->vm, blob, pc, step->time);
	if (!frame->interrupted)
		return leave_fixed(step, blob->frame_size);
	if (pc - blob->loop_entry < PROLOGUE_MAX)
		entry = MAX(entry, blob->loop_entry);
	if (pc < entry)
		return leave_partial(step, 8);
	if (is_at_edge(step, blob, entry, &left))
		return left;
	/* Code that is no longer to be entered has a jump written over its prologue. */
	if (code_at(blob, entry) == JUMP && (s64)(pc - blob->code_start) < blob->frame_complete)
		return false;
	return leave_fixed(step, blob->frame_size);
}

/* An adapter moves the arguments between the interpreter's places and those of compiled code. */
static bool leave_adapter(struct step *step)
{
	struct generated_frame *frame = step->frame;
	u64 sp = passed_sp(step) > frame->sp ? passed_sp(step) : frame->sp + 8;

	return go_to(step, word_at(step, frame->sp), sp, frame->fp);
}

static bool leave_stub(struct step *step, const struct code_blob *blob)
{
	struct generated_frame *frame = step->frame;
	AUTO_FREE char *label = mem_printf("[%s]", blob->name.text);
	u64 pc = frame->pc, method = 0;
	bool left;

	frame->name = hotspot_name_label(step->vm, label);
	if (frame->interrupted) {
		if (strstr(label, "I2C"))
			return leave_adapter(step);
		if (strstr(label, "vtable") || strstr(label, "adapters") ||
		    strstr(label, "InlineCache") || code_at(blob, pc) == PUSH_RBP)
			return leave_partial(step, 8);
		if (code_is(blob, pc - 1, "\x55\x48\x8b\xec"))
			return leave_partial(step, 16);
		if (is_at_edge(step, blob, blob->code_start, &left))
			return left;
	}
	if (blob->frame_size && !frame->interrupted)
		return leave_fixed(step, blob->frame_size);
	/* Most stubs set up a frame pointer. In one that does not, it may be an older frame's. */
	if (frame->fp - frame->sp > STUB_FRAME_MAX ||
	    (generated_read(frame, frame->fp + METHOD, &method) &&
	     map_get(&step->vm->methods, method)))
		return false;
	if (!hotspot_is_in_cache(step->vm, word_at(step, frame->fp + 8)))
		return leave_to_native(step);
	return leave_by_pointer(step, frame->fp + 16);
}

static bool leave(struct step *step)
{
	struct generated_frame *frame = step->frame;
	struct code_blob *blob;
	bool left;

	if (frame->pc == step->vm->call_stub_return && !frame->interrupted) {
		frame->name = hotspot_name_label(step->vm, "[call stub]");
		return leave_to_native(step);
	}
	if (is_in_interpreter(step->vm, frame->pc)) {
		left = leave_interpreted(step);
		frame->name = frame->name ?: hotspot_name_label(step->vm, "[interpreter]");
		return left;
	}
	blob = hotspot_blob(step->vm, frame->pc, step->time);
	if (blob)
		return blob->method ? leave_compiled(step, blob) : leave_stub(step, blob);
	frame->name = hotspot_name_label(step->vm, "[unknown Java method]");
	return false;
}

static bool can_read(struct hotspot *vm, const struct unwind_input *input)
{
	struct error *error;

	if (vm->was_opened || !vm->context->live)
		return vm->is_readable;
	if (input->arch == UNWIND_X86_64)
		error = hotspot_open(vm);
	else
		error = error_remedy(error_new("Java frames are read only on x86-64"),
				     "write a perf map with 'jcmd PID Compiler.perfmap'");
	vm->was_opened = true;
	vm->is_readable = !error;
	notices_add_error(vm->context->notices, error);
	return vm->is_readable;
}

static enum generated_step step_over(void *state, const struct runtime_stack *stack,
				     struct generated_frame *frame)
{
	struct hotspot *vm = state;
	struct step step = { vm, frame, stack->sample->id.time, false };

	/* On arm64 every frame has a frame pointer. On x86, following those skips compiled ones. */
	if (!can_read(vm, stack->input))
		return stack->input->arch == UNWIND_ARM64 ? GENERATED_UNKNOWN : GENERATED_UNSURE;
	if (!hotspot_is_in_cache(vm, frame->pc))
		return GENERATED_UNKNOWN;
	if (!vm->interpreter_start)
		hotspot_find_interpreter(vm);
	if (leave(&step))
		return GENERATED_DONE;
	return step.is_off_copy ? GENERATED_OFF_COPY : GENERATED_FAILED;
}

/* A walk that came to a dead end may have taken a wrong turn at its first, half-built frame. */
static void drop_doubtful_callers(void *state, struct runtime_stack *stack)
{
	const struct hotspot *vm = state;

	for (u32 i = 0; vm->is_readable && stack->cut == STACK_CUT_RUNTIME && i < stack->count; i++)
		if (is_language_address(stack->ips[i]))
			stack->count = i + 1;
}

const struct runtime_module hotspot_module = {
	.recognises = recognises,
	.process_new = process_new,
	.process_free = process_free,
	.step = step_over,
	.rewrite = drop_doubtful_callers,
};
