# The benchmark's own programs; bench/run drives them.
add_custom_target(bench_programs)
foreach(name contend fit_rates floor kallsyms measure process server workload)
	add_executable(bench_${name} ${name}.c)
	target_link_libraries(bench_${name} PRIVATE ksym_core)
	add_dependencies(bench_programs bench_${name})
endforeach()
target_compile_options(bench_workload PRIVATE -g -fno-omit-frame-pointer -fno-optimize-sibling-calls)

add_executable(bench_bare_workload workload.c)
target_link_libraries(bench_bare_workload PRIVATE ksym_core)
target_compile_options(bench_bare_workload PRIVATE -g -fomit-frame-pointer)
add_dependencies(bench_programs bench_bare_workload)
