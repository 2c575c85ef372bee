/* build: -O2 -m32 -static */
/* The scenes of trace --args, as a 32-bit program. */
#include "argument_scenes.h"
