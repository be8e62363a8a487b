# A project of its own, which builds the examples against an installed ksym.
cmake_minimum_required(VERSION 3.20)
project(ksym_examples LANGUAGES C)

find_package(ksym 0.1 REQUIRED)

add_executable(lookup lookup.c)
target_link_libraries(lookup PRIVATE ksym::ksym)

add_executable(stacks stacks.c)
target_link_libraries(stacks PRIVATE ksym::static)
