#!/bin/bash
# Installs the library from the build folder $1, builds the samples against that copy, and runs them.
set -euo pipefail
samples=$(cd "$(dirname "$0")/../../samples" && pwd)
"$CMAKE" --install "$1" --prefix "$1/installed" --component library
"$CMAKE" -S "$samples" -B "$1/samples" -G Ninja -DCMAKE_PREFIX_PATH="$1/installed"
"$CMAKE" --build "$1/samples"
cd "$1/samples"

# expect STATUS TEXT COMMAND...
expect() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output == $2 ]] || { echo "${*:3} gave status $status and: $output"; exit 1; }
}

for sample in basic_matmul optimized_matmul quant_matmul; do
  expect 0 'Compare success.' ./$sample 256 512 1024 0
  expect 0 'Compare success.' ./$sample 131 259 601
  expect 0 'Compare success.' ./$sample 1 1 1
done
expect 2 '*usage:*' ./basic_matmul 256 x 1024

"$PYTHON" "$samples/mla/gen_data.py" 1 1 128 16 16 128 half --datapath even
expect 0 'Compare success.' ./mla 1 1 128 16 16 128 --datapath even
"$PYTHON" "$samples/mla/gen_data.py" 2 3,1 200,37 7 5 64 bf16 --datapath ragged
expect 0 'Compare success.' ./mla 2 3,1 200,37 7 5 64 --dtype bf16 --datapath ragged
expect 1 '*Compare failed.' ./mla 2 3,1 200,36 7 5 64 --dtype bf16 --datapath ragged
expect 1 '*gen_data.py*' ./mla 1 1 128 16 16 128 --datapath ragged
