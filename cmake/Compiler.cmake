# Language, warnings and sanitizers, for every target.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 KSYM_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wundef -Wvla
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
	-fstack-protector-strong)
add_link_options(LINKER:--as-needed)

if(KSYM_WERROR)
	add_compile_options(-Werror)
endif()
if(KSYM_SANITIZE)
	add_compile_options(-fsanitize=${KSYM_SANITIZE} -fno-sanitize-recover=all
		-fno-omit-frame-pointer -O1 -g1)
	add_link_options(-fsanitize=${KSYM_SANITIZE})
endif()
