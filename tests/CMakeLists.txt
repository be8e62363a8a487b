# unit/test_*.c are cmocka programs. */test_*.py drive the built program under pytest.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC TEST_DATA_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(test_support PUBLIC ksym_tool PkgConfig::CMOCKA)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
	cmake_path(GET source STEM name)
	add_executable(${name} ${source})
	target_link_libraries(${name} PRIVATE test_support)
	string(REPLACE "test_" "unit/" test ${name})
	add_test(NAME ${test} COMMAND ${name})
	set_tests_properties(${test} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()

# Uses the library as a stranger would, with an allocator that can fail. cli/test_library.py runs it.
file(GLOB tour_sources CONFIGURE_DEPENDS library/*.c)
add_executable(library_tour ${tour_sources})
target_link_libraries(library_tour PRIVATE ksym_core)
foreach(function malloc calloc aligned_alloc realloc reallocarray strdup strndup free)
	target_link_options(library_tour PRIVATE LINKER:--wrap=${function})
endforeach()

# vm/test_live_library.py runs it.
add_executable(example_profile ${PROJECT_SOURCE_DIR}/examples/profile.c)
target_link_libraries(example_profile PRIVATE ksym_core)

target_link_options(test_prescan PRIVATE LINKER:--wrap=mmap64)

add_subdirectory(fuzz)

file(GLOB program_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(source ${program_tests})
	string(REGEX REPLACE "/test_(.*)\\.py$" "/\\1" test ${source})
	cmake_path(GET source PARENT_PATH label)
	add_test(NAME ${test} COMMAND ${PYTEST} -q tests/${source} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
	set_tests_properties(${test} PROPERTIES LABELS ${label} TIMEOUT 900
		ENVIRONMENT "KSYM_BUILD=${PROJECT_BINARY_DIR}")
	# The corpus has one unpacked copy, which each use lays anew.
	if(label MATCHES "corpus|slow")
		set_tests_properties(${test} PROPERTIES RESOURCE_LOCK corpus COST 2 TIMEOUT 3600)
	elseif(label STREQUAL "vm")
		set_tests_properties(${test} PROPERTIES COST 1)
	endif()
endforeach()
