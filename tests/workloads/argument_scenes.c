/* The scenes of trace --args, as a native program. */
#include "argument_scenes.h"
