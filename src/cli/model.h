// An exported program and its inputs, as a command's arguments give them.
#pragma once

#include <wick/program.h>

#include "cli/commands.h"

namespace wick::cli {

Program load_model(const Arguments& arguments);

// Those that it was exported with, if the command gives none.
std::vector<IValue> inputs_for(const Program& program, const Arguments& arguments);

uint64_t bytes_of(const ProgramInfo::Weight& weight);
uint64_t weight_bytes(const ProgramInfo& info);

}  // namespace wick::cli
