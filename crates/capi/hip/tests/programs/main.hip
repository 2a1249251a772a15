// All cases in one translation unit, because hipcc takes seconds for each.
#include "check.h"

#include <dlfcn.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_ext.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <fstream>

#include "later.h"

#include "devices.h"
#include "graphs.h"
#include "kernels.h"
#include "memory.h"
#include "streams.h"
#include "textures.h"

#include "abuse.h"

#include "batches.h"
#include "graph_resources.h"
#include "libraries.h"
#include "mappings.h"
#include "profiles.h"

int main(int, char** argv) { cases().at(argv[1])(); }
