#pragma once

#include <string>

#include "vm/core.h"

/// The instructions that concern other ranks.
namespace tilewright::vm {

/// If it gives a `Stop` other than `None`, it has done nothing.
Stop run_remote(const Instruction& instruction, Core& core, Host& host);

/// For a core that stopped at an `await`.
bool is_signalled(const Site& site, const Core& core);
std::string describe_await(const Site& site, const Core& core);

}  // namespace tilewright::vm
