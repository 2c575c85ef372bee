/*
 * tpprof complete -- WORD... : what the scripts in completion/ call. The words are those after
 * "tpprof", and the last is the one being typed. It prints what could replace that word, each as
 * "TEXT<tab>DESCRIPTION", or one line that leaves the job to the shell: ":files", ":directories"
 * or ":programs".
 */
#include "cmd/complete.h"

#include "cmd/option_value.h"
#include "tpprof/base/escape.h"
#include "tpprof/query/key.h"

void complete_offer(struct completer *completer, const char *text, const char *description)
{
	if (!starts_with(text, completer->stem))
		return;
	out_text_bytes(completer->out, completer->word,
		       (size_t)(completer->stem - completer->word));
	out_text(completer->out, text);
	if (description) {
		out_char(completer->out, '\t');
		out_text_bytes(completer->out, description, strcspn(description, "\n"));
	}
	out_char(completer->out, '\n');
}

void complete_offer_joined(struct completer *completer, const char *first, const char *second,
			   const char *description)
{
	char *text = mem_printf("%s%s", first, second);

	complete_offer(completer, text, description);
	free(text);
}

static void offer_commands(struct completer *completer)
{
	for (size_t i = 0; commands[i]; i++)
		if (commands[i]->summary)
			complete_offer(completer, commands[i]->name, commands[i]->summary);
}

static void offer_options(struct completer *completer, const struct option_set *set)
{
	vec_for_each(use, set) {
		const char letter[] = { use->letter, '\0' }, *help = use->option->help;

		if (help && use->letter)
			complete_offer_joined(completer, "-", letter, help);
		if (help && use->name)
			complete_offer_joined(completer, "--", use->name, help);
		if (help && use->name && use->option->negatable)
			complete_offer_joined(completer, "--no-", use->name, NULL);
	}
	complete_offer(completer, "--help", "list the options");
}

static void offer_kind(struct completer *completer, enum completion kind)
{
	switch (kind) {
	case COMPLETE_NOTHING:
		break;
	case COMPLETE_FILE:
		out_str(completer->out, ":files\n");
		break;
	case COMPLETE_DIRECTORY:
		out_str(completer->out, ":directories\n");
		break;
	case COMPLETE_PROGRAM:
		out_str(completer->out, ":programs\n");
		break;
	case COMPLETE_EVENT:
		complete_events(completer);
		break;
	case COMPLETE_SYSCALL:
		complete_syscalls(completer);
		break;
	case COMPLETE_KEY:
		for (const struct key_def *def = key_table; def->name; def++)
			complete_offer(completer, def->name, def->help);
		break;
	case COMPLETE_PID:
		complete_pids(completer);
		break;
	}
}

/* In a list or a group, only the last part is being typed. */
static void offer_value(struct completer *completer, const struct option *option, const char *value)
{
	completer->stem = value;
	for (const char *at = value; *at; at++)
		if (strchr(",{", *at))
			completer->stem = at + 1;
	for (const char *const *word = option->words; word && *word; word++)
		if (**word)
			complete_offer(completer, *word, NULL);
	offer_kind(completer, option->complete);
}

/* The option in @word that takes a value, if any, and in @value what is attached, or NULL. */
static const struct option *option_with_value(const struct option_set *set, const char *word,
					      const char **value)
{
	const struct option_use *use = NULL;

	*value = NULL;
	if (starts_with(word, "--")) {
		const char *equals = strchrnul(word, '=');
		char *name = mem_strndup(word + 2, (size_t)(equals - word - 2));

		use = option_set_find_name(set, name);
		*value = *equals ? equals + 1 : NULL;
		free(name);
		return use && use->option->value_name ? use->option : NULL;
	}
	for (const char *at = word + 1; (use = option_set_find_letter(set, *at)); at++) {
		if (use->option->value_name) {
			*value = at[1] ? at + 1 : NULL;
			return use->option;
		}
	}
	return NULL;
}

/* Where the words before the last have left the command line. */
struct position {
	const struct option *awaiting; /* its value */
	bool options_ended;
	size_t operands;
};

static struct position follow(const struct command *command, const struct option_set *set,
			      char **words)
{
	struct position position = { 0 };

	for (; words[1]; words++) {
		const struct option *option = position.awaiting;
		const char *word = *words, *value;

		position.awaiting = NULL;
		if (option && (!option->implied || option_takes_word(option, word)))
			continue;
		if (position.options_ended || word[0] != '-' || !word[1]) {
			position.operands++;
			position.options_ended |= command->operands == OPERANDS_PROGRAM;
		} else if (!strcmp(word, "--")) {
			position.options_ended = true;
		} else if ((option = option_with_value(set, word, &value)) && !value) {
			position.awaiting = option;
		}
	}
	return position;
}

static void offer_operand(struct completer *completer, const struct command *command, bool is_first)
{
	if (command->operands == OPERANDS_COMMANDS)
		offer_commands(completer);
	else if (command->operands == OPERANDS_EVENTS)
		offer_kind(completer, COMPLETE_EVENT);
	else if (command->operands == OPERANDS_PROGRAM && is_first)
		offer_kind(completer, COMPLETE_PROGRAM);
	else if (command->operands != OPERANDS_NONE)
		offer_kind(completer, COMPLETE_FILE);
}

static void offer_arguments(struct completer *completer, const struct command *command,
			    const struct option_set *set, char **words)
{
	struct position position = follow(command, set, words);
	const struct option *option = position.awaiting;
	const char *word = completer->word, *value;

	/* After an option whose value is optional, anything else may follow instead. */
	if (option && (!option->implied || (option->words && *word != '-')))
		offer_value(completer, option, word);
	if (option && (!option->implied || completer->out->size))
		return;
	completer->stem = word;
	if (position.options_ended || (*word != '-' && command->operands != OPERANDS_NONE))
		offer_operand(completer, command, !position.operands);
	else if (*word == '-' && (option = option_with_value(set, word, &value)) && value)
		offer_value(completer, option, value);
	else
		offer_options(completer, set);
}

static void complete(struct completer *completer, char **words)
{
	struct option_set set = { 0 };

	while (words[1] && !strcmp(*words, "--no-pager"))
		words++;
	if (!words[1] && **words == '-') {
		complete_offer(completer, "--help", "list the commands");
		complete_offer(completer, "--version", "print the version");
		complete_offer(completer, "--no-pager", "never use a pager");
	} else if (!words[1]) {
		offer_commands(completer);
	}
	for (size_t i = 0; words[1] && commands[i]; i++) {
		if (!strcmp(commands[i]->name, *words)) {
			option_set_add(&set, commands[i]->options);
			offer_arguments(completer, commands[i], &set, words + 1);
		}
	}
	vec_release(&set);
}

static struct error *run_complete(UNUSED void *settings, struct invocation *invocation)
{
	struct completer completer;
	struct output output;

	if (!invocation->operand_count)
		return error_remedy(error_usage("there is no word to complete"),
				    "give an empty one: tpprof complete -- ''");
	output_open_stream(&output, OUTPUT_STDOUT);
	completer.out = &output.out;
	completer.word = completer.stem = invocation->operands[invocation->operand_count - 1];
	complete(&completer, invocation->operands);
	return output_close(&output, NULL);
}

const struct command complete_command = {
	.name = "complete",
	.usage = "-- WORD...",
	.operands = OPERANDS_PROGRAM,
	.run = run_complete,
};
