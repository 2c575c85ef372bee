/* Keeps track of which process runs which runtime, and calls its module. */
#include "module.h"
#include "tpprof/base/map.h"
#include "tpprof/symbol/binary.h"

static const struct runtime_module *const modules[RUNTIME_COUNT] = {
	[RUNTIME_PYTHON] = &python_module,
	[RUNTIME_HOTSPOT] = &hotspot_module,
};

/* One runtime in one process. A process may have several, as when Python embeds a JVM. */
struct instance {
	void *state;
	bool is_mapped;       /* else only messages have come, which run ahead of the replay */
	bool has_lost_leader; /* other threads may outlast the first */
};

struct runtimes {
	struct runtime_context context;
	struct map instances[RUNTIME_COUNT]; /* by pid */
	VEC(u64) stack_pointers;

	/* While unwinding. */
	struct runtime_stack stack;
	void *states[RUNTIME_COUNT];
};

struct runtimes *runtimes_new(struct binaries *binaries, bool live)
{
	struct runtimes *runtimes = mem_new(struct runtimes);

	runtimes->context = (struct runtime_context){ binaries, binaries_notices(binaries), live };
	return runtimes;
}

static void instance_free(enum runtime_id id, struct instance *instance)
{
	modules[id]->process_free(instance->state);
	free(instance);
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	for (int id = 0; id < RUNTIME_COUNT; id++) {
		map_for_each(slot, &runtimes->instances[id])
			instance_free(id, slot->pointer);
		map_release(&runtimes->instances[id]);
	}
	vec_release(&runtimes->stack_pointers);
	free(runtimes);
}

static struct instance *find_instance(struct runtimes *runtimes, enum runtime_id id, s32 pid)
{
	return map_get(&runtimes->instances[id], (u32)pid);
}

static struct instance *add_instance(struct runtimes *runtimes, enum runtime_id id, s32 pid,
				     const struct mmap_record *mmap)
{
	struct instance *instance = find_instance(runtimes, id, pid);

	if (!instance) {
		instance = mem_new(struct instance);
		instance->state = modules[id]->process_new(&runtimes->context, pid, mmap);
		map_insert(&runtimes->instances[id], (u32)pid)->pointer = instance;
	}
	return instance;
}

static void remove_instance(struct runtimes *runtimes, enum runtime_id id, s32 pid)
{
	instance_free(id, find_instance(runtimes, id, pid));
	map_remove(&runtimes->instances[id], (u32)pid);
}

void runtimes_take_message(struct runtimes *runtimes, const struct record *record, u64 replayed)
{
	const struct runtime_record *head = (const void *)record;

	if (!head->pid)
		notices_add(runtimes->context.notices, "%s", (const char *)(head + 1));
	else
		modules[head->runtime]->take_message(
			add_instance(runtimes, head->runtime, head->pid, NULL)->state, head + 1,
			record->size - sizeof(*head), replayed);
}

void runtimes_release_ended(struct runtimes *runtimes, const struct map *running)
{
	for (int id = 0; id < RUNTIME_COUNT; id++) {
		VEC(s32) ended = { 0 };

		map_for_each(slot, &runtimes->instances[id])
			if (((struct instance *)slot->pointer)->has_lost_leader &&
			    !map_find(running, slot->key))
				vec_push(&ended, (s32)slot->key);
		vec_for_each(pid, &ended)
			remove_instance(runtimes, id, *pid);
		vec_release(&ended);
	}
}

/*
 * After an exec, or in a new process that has an old one's pid. Messages run ahead of the replay,
 * so a module that gets them may know the new program already.
 */
static void forget_program(struct runtimes *runtimes, enum runtime_id id, s32 pid)
{
	struct instance *instance = find_instance(runtimes, id, pid);

	if (instance && modules[id]->take_message)
		instance->is_mapped = instance->has_lost_leader = false;
	else if (instance)
		remove_instance(runtimes, id, pid);
}

static void follow_fork(struct runtimes *runtimes, enum runtime_id id,
			const struct task_record *task)
{
	const struct instance *parent = find_instance(runtimes, id, task->parent_pid);

	if (task->existing || task->pid == task->parent_pid)
		return;
	forget_program(runtimes, id, task->pid);
	if (parent && parent->is_mapped && modules[id]->survives_fork)
		add_instance(runtimes, id, task->pid, NULL)->is_mapped = true;
}

static void follow_exit(struct runtimes *runtimes, enum runtime_id id,
			const struct task_record *task)
{
	struct instance *instance = find_instance(runtimes, id, task->pid);

	if (!instance)
		return;
	instance->has_lost_leader |= task->pid == task->tid;
	if (modules[id]->forget_thread)
		modules[id]->forget_thread(instance->state, task->tid);
}

void runtimes_follow(struct runtimes *runtimes, const struct record *record)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;

	for (int id = 0; id < RUNTIME_COUNT; id++)
		switch (record->type) {
		case PERF_RECORD_MMAP:
		case PERF_RECORD_MMAP2:
			if (mmap_decode(record, &mmap) && mmap.executable && !mmap.kernel &&
			    modules[id]->recognises(&mmap))
				add_instance(runtimes, id, mmap.pid, &mmap)->is_mapped = true;
			break;
		case PERF_RECORD_COMM:
			if (comm_decode(record, &comm) && comm.exec)
				forget_program(runtimes, id, comm.pid);
			break;
		case PERF_RECORD_FORK:
			if (task_decode(record, &task) && task.time)
				follow_fork(runtimes, id, &task);
			break;
		case PERF_RECORD_EXIT:
			if (task_decode(record, &task))
				follow_exit(runtimes, id, &task);
			break;
		default:
			return;
		}
}

const char *runtime_function_at(const struct runtime_stack *stack, u64 address)
{
	struct unwind_mapping mapping;
	struct symbol symbol;

	if (stack->input->find_mapping(stack->input->context, address, &mapping) &&
	    mapping.binary &&
	    binary_symbol_quietly(mapping.binary, address - mapping.start + mapping.offset,
				  &symbol))
		return symbol.name;
	return "";
}

static enum generated_step step_generated(void *context, struct generated_frame *frame)
{
	struct runtimes *runtimes = context;
	enum generated_step step = GENERATED_UNKNOWN;

	runtimes->stack.count = frame->index + 1;
	for (int id = 0; id < RUNTIME_COUNT && step == GENERATED_UNKNOWN; id++)
		if (runtimes->states[id] && modules[id]->step)
			step = modules[id]->step(runtimes->states[id], &runtimes->stack, frame);
	return step;
}

enum stack_cut runtimes_unwind(struct runtimes *runtimes, struct unwinder *unwinder,
			       const struct runtime_sample *sample, struct unwind_input *input,
			       u64 *ips, u32 *count)
{
	struct runtime_stack *stack = &runtimes->stack;

	*stack = (struct runtime_stack){ sample, input, ips, 0, STACK_WHOLE };
	for (int id = 0; id < RUNTIME_COUNT; id++) {
		struct instance *instance = find_instance(runtimes, id, sample->id.pid);

		runtimes->states[id] = instance && instance->is_mapped ? instance->state : NULL;
		if (!runtimes->states[id])
			continue;
		vec_reserve(&runtimes->stack_pointers, input->max_frames);
		input->stack_pointers = runtimes->stack_pointers.items;
		input->stack_pointers[0] = 0;
		input->step_generated = step_generated;
		input->step_context = runtimes;
	}
	stack->cut = sample->blocked ? unwind_blocked(unwinder, input, sample->blocked, ips, count)
				     : unwind(unwinder, input, ips, count);
	stack->count = *count;
	for (int id = 0; id < RUNTIME_COUNT; id++)
		if (runtimes->states[id] && modules[id]->rewrite)
			modules[id]->rewrite(runtimes->states[id], stack);
	*count = stack->count;
	return stack->cut;
}
