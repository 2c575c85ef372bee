/* Keys and mouse events, free of any terminal. */
#pragma once

#include "tpprof/base/types.h"

#define INPUT_CONTROL(letter) ((letter)&0x1f)

/* Any other value is a Unicode character. */
enum input_code {
	INPUT_NONE = 0,
	INPUT_TAB = '\t',
	INPUT_ENTER = '\n',
	INPUT_ESCAPE = 0x1b,
	INPUT_BACKSPACE = 0x7f,

	INPUT_UP = 0x110000,
	INPUT_DOWN,
	INPUT_LEFT,
	INPUT_RIGHT,
	INPUT_PAGE_UP,
	INPUT_PAGE_DOWN,
	INPUT_HOME,
	INPUT_END,
	INPUT_DELETE,
	INPUT_BACK_TAB,
	INPUT_F1,
	INPUT_CLICK,
	INPUT_WHEEL_UP,
	INPUT_WHEEL_DOWN,
	INPUT_REDRAW, /* the size changed, or the program was resumed */
	INPUT_CLOSED, /* the terminal is gone, or a signal asks for the end */
};

struct input {
	u32 code;
	int x, y; /* of a click */
};
