# Each target does its own set-up, in .venv and build/.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
JOBS := $(shell nproc)
CPP_FILES = $(shell find examples include python samples src tests -name '*.[ch]pp' -o -name '*.h' -o -name '*.asc')
# Keeping the build folder makes a second install incremental.
INSTALL := $(BIN)/pip install -q --no-build-isolation -Cbuild-dir=build/python
CONFIGURE := $(BIN)/cmake --log-level=WARNING --preset
# What the presets `dev` and `coverage` build into the source tree.
IN_TREE := python/tilewright/_core*.so python/tilewright/lib/*.so
export PATH := $(BIN):$(PATH)

.PHONY: demo dev test test-full lint coverage docs bench reference dist clean install-for-tests test-asan test-tsan

demo: .venv/build-tools
	$(INSTALL) .
	$(BIN)/tilewright run examples/pl/softmax.py

dev: install-for-tests
	$(INSTALL) '.[lint]' pre-commit
	$(CONFIGURE) dev
	$(BIN)/cmake --build --preset dev -j $(JOBS)

test: install-for-tests test-asan
	$(BIN)/pytest -q -n $(JOBS) -m 'not full'

test-full: test test-tsan .venv/browser
	scripts/test-neon
	scripts/system-packages debootstrap clang-19
	TILEWRIGHT_CXX=clang++-19 $(BIN)/pytest -q -n $(JOBS) -m 'not full' tests/cxx
	$(BIN)/pytest -q -m full --ignore tests/random_kernels
	$(BIN)/pytest -q -m full -n $(JOBS) tests/random_kernels
	TILEWRIGHT_LONG_FUZZ=1 GTEST_FILTER='*WhenMutated*' $(BIN)/ctest --test-dir build/test-asan -R '^(ir|pto)$$' -j $(JOBS) --output-on-failure

test-asan test-tsan: .venv/test-tools
	$(CONFIGURE) $@
	$(BIN)/cmake --build build/$@ -j $(JOBS)
	$(BIN)/ctest --test-dir build/$@ -j $(JOBS) --output-on-failure

lint: .venv/test-tools
	$(INSTALL) '.[test,lint]'
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(CONFIGURE) lint
	$(BIN)/run-clang-tidy.py -quiet -j $(JOBS) -p build/lint -clang-tidy-binary $(BIN)/clang-tidy '^(?!.*/nanobind/src/)'
	find samples -name '*.cpp' | xargs -P $(JOBS) -I{} $(BIN)/clang-tidy --quiet {} -- -std=c++20 -Iinclude

# The instrumented extension is removed at the end, so that a later `make dev` links its own.
coverage: install-for-tests
	$(BIN)/pip install -q gcovr 'coverage>=7.10'
	rm -f $(IN_TREE)
	$(CONFIGURE) coverage
	$(BIN)/cmake --build --preset coverage -j $(JOBS)
	find build/coverage -name '*.gcda' -delete
	$(BIN)/ctest --preset coverage -j $(JOBS)
	$(BIN)/coverage erase
	PYTHONPATH=$(CURDIR)/python $(BIN)/coverage run -m pytest -q -n $(JOBS) -m 'not full'
	$(BIN)/coverage combine -q
	$(BIN)/coverage html
	mkdir -p build/coverage/cpp
	$(BIN)/gcovr -j $(JOBS) --html-nested build/coverage/cpp/index.html build/coverage
	rm $(IN_TREE)

docs: .venv/docs-tools
	$(BIN)/mkdocs build --strict

# The variables would hold OpenBLAS, a peer, below its best.
bench: install-for-tests .venv/browser
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/run.py $(SUITES)

dist: .venv/build-tools
	$(BIN)/pip install -q build 'auditwheel>=6.4' patchelf wheel
	scripts/build-dist

reference: install-for-tests
	$(BIN)/python tests/dialects/write_reference.py
	$(BIN)/python tests/cxx/ascendc_names.py

clean:
	rm -rf .venv build dist

install-for-tests: .venv/test-tools
	$(INSTALL) '.[test]'

.venv/build-tools:
	scripts/system-packages g++ libhwy-dev libxbyak-dev libfmt-dev
	$(PYTHON) -c 'import ensurepip' || scripts/system-packages python3-venv python3-dev
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'pip>=23.1' scikit-build-core nanobind cmake ninja
	touch $@

.venv/test-tools: .venv/build-tools
	scripts/system-packages libgtest-dev libgmock-dev libucx-dev iproute2
	$(BIN)/pip install -q torch==2.13.0 numpy ml_dtypes
	touch $@

.venv/docs-tools: .venv/build-tools
	$(BIN)/pip install -q 'mkdocs==1.6.*' 'mkdocs-material==9.*'
	touch $@

# Playwright drives Debian's Chromium, and downloads no browser.
.venv/browser: .venv/build-tools
	scripts/system-packages chromium
	$(BIN)/pip install -q playwright
	touch $@
