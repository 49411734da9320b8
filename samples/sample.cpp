#include "sample.h"

#include <charconv>
#include <iostream>

int run_sample(int argc, char** argv, std::string_view usage, const std::function<bool(const Words&)>& sample) {
  try {
    if (sample({argv + 1, argv + argc})) {
      std::cout << "Compare success.\n";
      return 0;
    }
    std::cerr << "Compare failed.\n";
  } catch (const UsageError& error) {
    std::cerr << "error: " << error.what() << "\nusage: " << argv[0] << ' ' << usage << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return 1;
}

int64_t parse_number(std::string_view word, int64_t least) {
  int32_t number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc() || end != word.end() || number < least) {
    throw UsageError("`" + std::string(word) + "` is not a whole number from " + std::to_string(least) + " to 2^31");
  }
  return number;
}

void check_and_run(const tw::Kernel& kernel, const std::vector<tw::Argument>& arguments) {
  for (const tw::Finding& finding : kernel.check(arguments)) {
    if (finding.severity == "error") throw std::runtime_error(finding.text);
    std::cerr << finding.text << '\n';
  }
  kernel.run(arguments);
}
