# Finds the libraries. It never installs them: scripts/setup does.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

set(KSYM_LIBRARY_MODULES libbpf>=1.0 libdw libelf libzstd liblz4 liblzma zlib libdeflate libmd)
pkg_check_modules(LIBRARY_PACKAGES REQUIRED IMPORTED_TARGET ${KSYM_LIBRARY_MODULES})
pkg_check_modules(PROGRAM_PACKAGES REQUIRED IMPORTED_TARGET ncursesw libseccomp)

# xxHash is used as a header alone.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
# libcurl is not linked, but loaded when a symbol server needs it.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
include_directories(SYSTEM ${XXHASH_INCLUDE_DIR} ${IBERTY_INCLUDE_DIR} ${CURL_INCLUDE_DIR})

# libkdumpfile is not linked, but loaded when a dump is read, by the name that it gives itself.
find_library(KDUMPFILE_LIBRARY kdumpfile REQUIRED)
file(STRINGS ${KDUMPFILE_LIBRARY} kdumpfile_soname REGEX "^libkdumpfile\\.so\\.[0-9]+$" LIMIT_COUNT 1)
set_source_files_properties(src/dump/kdumpfile.c PROPERTIES
	COMPILE_DEFINITIONS KSYM_KDUMPFILE_SONAME="${kdumpfile_soname}")

# Nor is libpfm4, whose tables take long to relocate. It is loaded when an event's name needs it.
find_path(PFM_INCLUDE_DIR perfmon/pfmlib.h REQUIRED)
set_source_files_properties(src/event/vendor.c PROPERTIES INCLUDE_DIRECTORIES ${PFM_INCLUDE_DIR})

set(KSYM_LIBRARY_DEPENDENCIES
	PkgConfig::LIBRARY_PACKAGES ${IBERTY_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
set(KSYM_PROGRAM_DEPENDENCIES PkgConfig::PROGRAM_PACKAGES m)
