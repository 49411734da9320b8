#include "passes/optimize.h"

#include "passes/elide_copies.h"
#include "passes/simplify.h"

namespace tilewright {

void optimize(Kernel& kernel) {
  simplify(kernel);
  elide_copies(kernel);
}

}  // namespace tilewright
