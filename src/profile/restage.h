#pragma once

#include "ir/ir.h"

namespace tilewright::profile {

/// Gives the pipelined loops in which a dialect's flags link cube and vector cores the order that the vendor's
/// compiler gives them: each core takes one phase of the body through `stages` iterations before it starts the next.
/// A phase ends where the core, having signalled, waits for the other kind.
///
/// Needs: the final stage. The result is only for timing: its tiles may hold other values, and it lacks the flags of
/// origin `ours` in those cores.
void restage_pipelines(Kernel& kernel);

}  // namespace tilewright::profile
