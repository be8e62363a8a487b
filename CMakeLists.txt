cmake_minimum_required(VERSION 3.20)
project(ksym VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "Profiler and library that gives every kernel address its right name")

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(KSYM_WERROR "Treat warnings as errors" OFF)
option(KSYM_TESTS "Build the tests" OFF)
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
ksym_sources(core_sources base symbols space locate kernel user perfdata timeline api)
add_library(ksym_core STATIC ${core_sources})
target_include_directories(ksym_core PUBLIC include src)
target_link_libraries(ksym_core PUBLIC ${KSYM_LIBRARY_DEPENDENCIES})

# What only the program needs.
ksym_sources(tool_sources capture probe profile annotate inject output cli)
list(FILTER tool_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(ksym_tool STATIC ${tool_sources})
target_link_libraries(ksym_tool PUBLIC ksym_core ${KSYM_PROGRAM_DEPENDENCIES})

# A command is a file: src/cli/cmd_NAME.c.
set(commands ${tool_sources})
list(FILTER commands INCLUDE REGEX "/cli/cmd_[a-z_]+\\.c$")
list(TRANSFORM commands REPLACE ".*/cmd_([a-z_]+)\\.c$" "COMMAND(\\1)\n")
string(JOIN "" commands ${commands})
file(CONFIGURE OUTPUT generated/commands.inc CONTENT "${commands}")

add_executable(ksym src/cli/main.c)
target_include_directories(ksym PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(ksym PRIVATE ksym_tool)

if(KSYM_TESTS)
	enable_testing()
	add_subdirectory(tests)
endif()
