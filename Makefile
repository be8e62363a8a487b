# The front door. CMake does the building, and scripts/setup the installing.
MAKEFLAGS += --no-print-directory
STRICT := -DKSYM_TESTS=ON -DKSYM_WERROR=ON
SANITIZED := $(STRICT) -DKSYM_MANUAL=OFF -DCMAKE_C_COMPILER=clang -DKSYM_SANITIZE
THREADED := unit/(api|base|ordering)|cli/(threads|large_tables|ordered_pass|record|top)
# The program's tests run under ASan. These also run without it, since some of their cases must.
UNSANITIZED := cli/(library|limits|live_process|symbol_limits)
# These run only without it, to save time.
COSTLY := cli/(flamegraph|threads)|corpus/.*
CTEST := ctest --output-on-failure --no-tests=error -j $(shell nproc)
SHOW_SKIPPED := @grep -ahE '^SKIPPED|^\[ +SKIPPED' build/Testing/Temporary/LastTest.log \
	build-asan/Testing/Temporary/LastTest.log | grep -v sanitizer || echo 'No test was skipped.'
FUZZ_SECONDS ?= 600

.PHONY: all demo package test test-full coverage fuzz bench clean

all:
	scripts/setup build
	cmake -B build -G Ninja
	cmake --build build --target product

demo: all
	scripts/demo

# A .deb, in build-package/.
package:
	scripts/setup build
	cmake -B build-package -G Ninja -DCMAKE_INSTALL_PREFIX=/usr \
		-DKSYM_ZSH_DIR=share/zsh/vendor-completions
	cmake --build build-package --target package

test:
	scripts/setup test
	cmake -B build -G Ninja $(STRICT)
	cmake --build build
	scripts/lint
	$(CTEST) --test-dir build -R '^((unit|fuzz|project|vm)/.*|$(UNSANITIZED)|$(COSTLY))$$'
	cmake -B build-asan -G Ninja $(SANITIZED)=address,undefined
	cmake --build build-asan
	$(CTEST) --test-dir build-asan -L 'unit|cli|fuzz' -E '^($(COSTLY))$$'
	cmake -B build-tsan -G Ninja $(SANITIZED)=thread
	cmake --build build-tsan --target ksym test_api test_base test_ordering
	setarch -R $(CTEST) --test-dir build-tsan -R '^($(THREADED))$$'
	$(SHOW_SKIPPED)

# What `make test` leaves out: the slow tests, the other build for some, and a newer kernel.
test-full:
	scripts/setup full
	cmake -B build -G Ninja $(STRICT)
	cmake --build build
	$(CTEST) --test-dir build -L 'cli|slow'
	cmake -B build-asan -G Ninja $(SANITIZED)=address,undefined
	cmake --build build-asan
	$(CTEST) --test-dir build-asan -R '^($(COSTLY))$$'
	$(SHOW_SKIPPED)
	KSYM_VM_KERNEL=6.12 $(CTEST) --test-dir build -L vm

# For some targets only: make fuzz FUZZ_TARGETS='elf dwarf'
fuzz:
	scripts/setup test
	cmake -B build-fuzz -G Ninja -DKSYM_TESTS=ON -DCMAKE_C_COMPILER=clang \
		-DKSYM_SANITIZE=address,undefined,fuzzer-no-link
	cmake --build build-fuzz --target fuzzers
	cd tests && KSYM_BUILD=../build-fuzz /usr/bin/python3 -m fuzz.search $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# Which lines of the library the quick tests reach.
coverage:
	scripts/setup full
	cmake -B build-coverage -G Ninja $(STRICT) -DCMAKE_BUILD_TYPE=None \
		-DCMAKE_C_FLAGS='-Og --coverage -fprofile-update=atomic'
	cmake --build build-coverage
	$(CTEST) --test-dir build-coverage -L 'unit|cli|corpus'
	gcovr --root . --filter src/ --fail-under-line 85 build-coverage/CMakeFiles/ksym_core.dir

# For some parts only: make bench PARTS='reading library'
bench:
	scripts/setup bench
	cmake -B build -G Ninja $(STRICT)
	cmake --build build --target ksym bench_programs
	bench/run $(PARTS)

clean:
	rm -rf build build-*/
