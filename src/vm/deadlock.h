#pragma once

#include <vector>

#include "ir/diagnostic.h"
#include "vm/block.h"

namespace tilewright::vm {

/// Says where each core of these blocks waits, and for what. Cores that wait alike share a note.
Diagnostic describe_deadlock(const Code& code, const std::vector<const Block*>& blocks);

/// The same as text for other ranks, to follow this rank's number.
std::string describe_stall(const Code& code, const std::vector<const Block*>& blocks);

}  // namespace tilewright::vm
