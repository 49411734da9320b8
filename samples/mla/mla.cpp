// Paged latent attention. All heads share one cache, whose 512 latent dimensions are both keys and values; 64 rotary
// dimensions add to the scores. `gen_data.py` writes the inputs and the expected results.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <limits>
#include <map>
#include <sstream>

#include "sample.h"

namespace {

constexpr int64_t kLatent = 512;
constexpr int64_t kRotary = 64;
constexpr int64_t kRows = 16;
constexpr std::string_view kUsage =
    "batch QUERY,LENGTHS KEY,LENGTHS heads pages page_size [--dtype half|bf16] [--datapath DIR] [--device ID]";

std::vector<int64_t> parse_lengths(const std::string& word, int64_t batch) {
  std::vector<int64_t> lengths;
  std::istringstream list(word);
  for (std::string item; std::getline(list >> std::ws, item, ',');) lengths.push_back(parse_number(item));
  if (std::ssize(lengths) != batch) throw UsageError("`" + word + "` needs one length for each sequence of the batch");
  return lengths;
}

struct Problem {
  explicit Problem(const Words& words) {
    if (words.size() < 6 || words.size() % 2 != 0) throw UsageError("six values are needed, and one for each option");
    batch = parse_number(words[0]);
    query_lengths = parse_lengths(words[1], batch);
    key_lengths = parse_lengths(words[2], batch);
    heads = parse_number(words[3]);
    pages = parse_number(words[4]);
    page_size = parse_number(words[5]);
    std::map<std::string, std::string> options = {
        {"--dtype", "half"}, {"--datapath", MLA_FOLDER "/data"}, {"--device", "0"}};
    for (size_t i = 6; i < words.size(); i += 2) {
      if (!options.contains(words[i])) throw UsageError("there is no option " + words[i]);
      options[words[i]] = words[i + 1];
    }
    if (options["--dtype"] != "half" && options["--dtype"] != "bf16") throw UsageError("the dtype is half or bf16");
    dtype = options["--dtype"] == "half" ? "f16" : "bf16";
    folder = options["--datapath"];
  }

  int64_t batch, heads, pages, page_size;
  std::vector<int64_t> query_lengths, key_lengths;
  std::string dtype;
  std::filesystem::path folder;
};

/// With no mask, every head of every token of a sequence sees the same keys, so they are all rows of one matrix.
tw::Kernel paged_attention(const Problem& problem) {
  tw::Builder build("mla");
  const tw::Value queries = build.parameter("queries", problem.dtype, {-1, kLatent});
  const tw::Value rotary_queries = build.parameter("rotary_queries", problem.dtype, {-1, kRotary});
  const tw::Value cache = build.parameter("cache", problem.dtype, {-1, kLatent});
  const tw::Value rotary_cache = build.parameter("rotary_cache", problem.dtype, {-1, kRotary});
  const tw::Value page_table = build.parameter("page_table", "i32", {-1, -1});
  const tw::Value first_rows = build.parameter("first_rows", "i32", {-1});
  const tw::Value key_lengths = build.parameter("key_lengths", "i32", {-1});
  const tw::Value result = build.parameter("result", problem.dtype, {-1, kLatent});

  const auto rows_of = [&](const tw::Value& matrix, const tw::Value& first, const tw::Value& count,
                           const tw::Shape& shape) {
    return build.op("slice", {matrix, first, 0, shape[0], shape[1], build.op("min", {count, shape[0]}), shape[1]});
  };
  const auto transposed = [&](const tw::Value& x) { return build.op("permute", {x}, {{"axes", tw::Shape{1, 0}}}); };
  const auto filled = [&](const char* name, int64_t width, double value) {
    tw::Value tile = build.alloc(name, "tile", "f32", {kRows, width});
    build.write(tile, "copy", {value});
    return tile;
  };
  const auto attend = [&](const tw::Value& sequence, const tw::Value& row, const tw::Value& count) {
    const tw::Value query = build.op("pad", {rows_of(queries, row, count, {kRows, kLatent}), 0});
    const tw::Value rotary_query = build.op("pad", {rows_of(rotary_queries, row, count, {kRows, kRotary}), 0});
    // The softmax runs page by page: each new peak shrinks what was summed under the old one.
    const tw::Value peak = filled("peak", 1, -std::numeric_limits<double>::infinity());
    const tw::Value weight_sum = filled("weight_sum", 1, 0);
    const tw::Value value_sum = filled("value_sum", kLatent, 0);
    const tw::Value length = build.op("load", {key_lengths, sequence});
    build.loop(0, length, problem.page_size, [&](const tw::Value& seen) {
      const tw::Value page = build.op("load", {page_table, sequence, seen / problem.page_size}) * problem.page_size;
      const tw::Value keys = rows_of(cache, page, length - seen, {problem.page_size, kLatent});
      const tw::Value rotary_keys = rows_of(rotary_cache, page, length - seen, {problem.page_size, kRotary});
      const tw::Value products = build.op("matmul", {query, transposed(keys), false});
      build.write(products, "matmul", {rotary_query, transposed(rotary_keys), true});
      const tw::Value scores = products * (1 / std::sqrt(kLatent + kRotary));
      const tw::Value new_peak = build.op("max", {peak, build.op("reduce_max", {scores})});
      const tw::Value shrink = build.op("exp", {peak - new_peak});
      const tw::Value weights = build.op("exp", {scores - new_peak});
      const tw::Value narrow_weights = build.op("cast", {weights}, {{"dtype", problem.dtype}});
      build.write(weight_sum, "add", {weight_sum * shrink, build.op("reduce_sum", {weights})});
      build.write(value_sum, "add", {value_sum * shrink, build.op("matmul", {narrow_weights, keys, false})});
      build.write(peak, "copy", {new_peak});
    });
    const tw::Value mean = build.op("cast", {value_sum / weight_sum}, {{"dtype", problem.dtype}});
    build.write(rows_of(result, row, count, {kRows, kLatent}), "copy", {mean});
  };
  build.loop(0, problem.batch, 1, [&](const tw::Value& sequence) {
    const tw::Value first = build.op("load", {first_rows, sequence});
    const tw::Value count = build.op("load", {first_rows, sequence + 1}) - first;
    build.blocks((count + (kRows - 1)) / kRows,
                 [&](const tw::Value& block) { attend(sequence, first + block * kRows, count - block * kRows); });
  });
  return build.finish();
}

tw::Tensor read_tensor(const std::filesystem::path& path, std::string_view dtype, const tw::Shape& shape) {
  tw::Tensor tensor(dtype, shape);
  std::ifstream file(path, std::ios::binary);
  if (!file.read(static_cast<char*>(tensor.data()), tensor.bytes()) || file.peek() != EOF) {
    throw std::runtime_error(path.string() + " is missing, or is for other sizes\nhint: run " MLA_FOLDER
                                             "/gen_data.py with the same six values and the dtype");
  }
  return tensor;
}

struct Errors {
  double largest = 0;
  double squares = 0;
};

Errors errors_of(const tw::Tensor& result, const tw::Tensor& exact) {
  Errors errors;
  for (int64_t i = 0; i < exact.elements(); ++i) {
    const double error = std::abs(result.get(i) - exact.get(i));
    errors = {std::max(errors.largest, error), errors.squares + error * error};
  }
  return errors;
}

bool run(const Words& words) {
  const Problem problem(words);
  const tw::Tensor first_rows("i32", {problem.batch + 1});
  const tw::Tensor key_lengths("i32", {problem.batch});
  int64_t rows = 0;
  for (int64_t i = 0; i < problem.batch; ++i) {
    rows += problem.query_lengths[i] * problem.heads;
    first_rows.set(i + 1, static_cast<double>(rows));
    key_lengths.set(i, static_cast<double>(problem.key_lengths[i]));
  }
  const auto read = [&](const char* name, int64_t height, int64_t width, std::string_view dtype) {
    return read_tensor(problem.folder / name, dtype, {height, width});
  };
  const int64_t slots = problem.pages * problem.page_size;
  const int64_t most_pages = ceil_div(std::ranges::max(problem.key_lengths), problem.page_size);
  const tw::Tensor result(problem.dtype, {rows, kLatent});
  check_and_run(paged_attention(problem),
                {read("q.bin", rows, kLatent, problem.dtype), read("q_rope.bin", rows, kRotary, problem.dtype),
                 read("k.bin", slots, kLatent, problem.dtype), read("k_rope.bin", slots, kRotary, problem.dtype),
                 read("block_table.bin", problem.batch, most_pages, "i32"), first_rows, key_lengths, result});

  // The yardstick is the error of a plain computation that rounds its weights and its result as the kernel does.
  const tw::Tensor exact = read("golden.bin", rows, kLatent, "f32");
  const Errors ours = errors_of(result, exact);
  const Errors plain = errors_of(read("cpu_low.bin", rows, kLatent, problem.dtype), exact);
  if (ours.largest <= 4 * plain.largest && ours.squares <= 4 * plain.squares) return true;
  std::cerr << "The largest error is " << ours.largest / plain.largest << " times the yardstick's, and the RMS error "
            << std::sqrt(ours.squares / plain.squares) << " times.\n";
  return false;
}

}  // namespace

int main(int argc, char** argv) { return run_sample(argc, argv, kUsage, run); }
