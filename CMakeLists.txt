cmake_minimum_required(VERSION 3.20)
project(ksym VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "Profiler and library that gives every kernel address its right name")

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(KSYM_WERROR "Treat warnings as errors" OFF)
option(KSYM_TESTS "Build the tests and the benchmark" OFF)
option(KSYM_MANUAL "Generate the manual pages and completions, which runs a built program" ON)
set(KSYM_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

# The C files of some folders of src/, with their subfolders.
function(ksym_sources out)
	list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c" OUTPUT_VARIABLE patterns)
	file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
	set(${out} ${files} PARENT_SCOPE)
endfunction()

# The library, with its internals in reach of the program and the tests.
ksym_sources(core_sources base symtab elf boot dwarf btf type dump space find kernel user unwind tracepoint
	perfdata timeline replay api)
add_library(ksym_core STATIC ${core_sources})
target_include_directories(ksym_core PUBLIC include src)
target_link_libraries(ksym_core PUBLIC ${KSYM_LIBRARY_DEPENDENCIES})
set_target_properties(ksym_core PROPERTIES OUTPUT_NAME ksym)

# The same objects, with only include/ksym.h in view.
set(KSYM_SOVERSION 0)
set(version_map ${PROJECT_SOURCE_DIR}/src/api/libksym.map)
add_library(ksym_shared SHARED $<TARGET_OBJECTS:ksym_core>)
add_dependencies(ksym_shared ksym_core)
target_link_libraries(ksym_shared PRIVATE ${KSYM_LIBRARY_DEPENDENCIES})
target_link_options(ksym_shared PRIVATE LINKER:--version-script=${version_map})
set_target_properties(ksym_shared PROPERTIES OUTPUT_NAME ksym VERSION ${PROJECT_VERSION}
	SOVERSION ${KSYM_SOVERSION} LINK_DEPENDS ${version_map})

# What only the program needs.
ksym_sources(tool_sources event record stat table analysis oops probe annotate inject output cli)
list(FILTER tool_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(ksym_tool STATIC ${tool_sources})
target_link_libraries(ksym_tool PUBLIC ksym_core ${KSYM_PROGRAM_DEPENDENCIES})

# A command is a file: src/cli/cmd_NAME.c.
set(commands ${tool_sources})
list(FILTER commands INCLUDE REGEX "/cli/cmd_[a-z0-9_]+\\.c$")
list(TRANSFORM commands REPLACE ".*/cmd_([a-z0-9_]+)\\.c$" "COMMAND(\\1)\n")
string(JOIN "" commands ${commands})
file(CONFIGURE OUTPUT generated/commands.inc CONTENT "${commands}")
set_source_files_properties(src/cli/commands.c PROPERTIES
	INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

include(src/output/flame/embed.cmake)

add_executable(ksym src/cli/main.c)
target_link_libraries(ksym PRIVATE ksym_tool)

# All that `cmake --install` needs.
add_custom_target(product)
add_dependencies(product ksym ksym_shared)

if(KSYM_MANUAL)
	ksym_sources(manual_sources manual)
	add_executable(ksym-manual ${manual_sources})
	target_link_libraries(ksym-manual PRIVATE ksym_tool)

	set(manual_dir ${PROJECT_BINARY_DIR}/manual)
	add_custom_command(OUTPUT ${manual_dir}/ksym.bash DEPENDS ksym-manual
		COMMAND ${CMAKE_COMMAND} -E rm -rf ${manual_dir}
		COMMAND ${CMAKE_COMMAND} -E make_directory ${manual_dir}
		COMMAND ksym-manual ${manual_dir})
	add_custom_target(manual_pages ALL DEPENDS ${manual_dir}/ksym.bash)
	add_dependencies(product manual_pages)
endif()

include(cmake/Install.cmake)

if(KSYM_TESTS)
	enable_testing()
	add_subdirectory(tests)
	add_subdirectory(bench)
endif()
