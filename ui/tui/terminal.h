/* The real screen and keyboard. Whatever ends the program, they are left as they were found. */
#pragma once

#include "ui/tui/grid.h"
#include "ui/tui/input.h"

struct terminal;

bool terminal_is_usable(void);
/*
 * One at a time. With @graceful, the first signal to end comes as INPUT_CLOSED, so that the caller
 * can finish; otherwise it takes its usual course at once.
 */
MUST_CHECK struct error *terminal_open(bool graceful, struct terminal **terminal);
/* Returns the signal that INPUT_CLOSED stood for, or 0. */
int terminal_close(struct terminal *terminal);

/* Gives @grid the terminal's size and abilities. */
void terminal_describe(const struct terminal *terminal, struct grid *grid);
void terminal_show(struct terminal *terminal, const struct grid *grid);
/* Without @wait, INPUT_NONE if nothing has been typed. */
struct input terminal_read(struct terminal *terminal, bool wait);
