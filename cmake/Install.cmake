# What `cmake --install` and the .deb hold. An installed tree may be moved as a whole.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS ksym ksym_shared ksym_core)
install(FILES include/ksym.h TYPE INCLUDE)
install(DIRECTORY docs/ TYPE DOC FILES_MATCHING PATTERN *.md)
install(FILES CHANGELOG.md TYPE DOC)
install(DIRECTORY examples TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

if(KSYM_MANUAL)
	install(DIRECTORY ${manual_dir}/man1 TYPE MAN)
	install(FILES ${manual_dir}/ksym.bash RENAME ksym
		DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
	set(KSYM_ZSH_DIR ${CMAKE_INSTALL_DATADIR}/zsh/site-functions CACHE STRING
		"Where zsh looks for completions")
	install(FILES ${manual_dir}/_ksym DESTINATION ${KSYM_ZSH_DIR})
endif()

# Plain names, so that users of the shared library need no other development package.
set(static_libraries ${LIBRARY_PACKAGES_STATIC_LIBRARIES} iberty pthread ${CMAKE_DL_LIBS})
list(TRANSFORM static_libraries PREPEND -l OUTPUT_VARIABLE static_flags)
string(JOIN " " static_flags ${static_flags})

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ksym.pc.in ksym.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ksym.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ksym)
configure_package_config_file(cmake/ksymConfig.cmake.in ksymConfig.cmake
	INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(ksymConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ksymConfig.cmake ${PROJECT_BINARY_DIR}/ksymConfigVersion.cmake
	DESTINATION ${package_dir})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The ksym authors" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "ksym reads and writes perf.data, and takes perf's flags. This package \
holds\nthe program, and libksym with its header.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# objdump is run, and libdebuginfod, libkdumpfile and libpfm4 opened, only when they are needed.
string(REGEX MATCH "[0-9]+$" kdumpfile_abi "${kdumpfile_soname}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "binutils, libdebuginfod1, libkdumpfile${kdumpfile_abi}, libpfm4")
# For linking with libksym.a.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libbpf-dev, libbz2-dev, libdeflate-dev, libdw-dev, libelf-dev, \
libiberty-dev, liblz4-dev, liblzma-dev, libmd-dev, libzstd-dev, zlib1g-dev")
include(CPack)
