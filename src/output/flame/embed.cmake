# Turns the flame graph's HTML, CSS and scripts into lists of bytes, for page.c and svg.c to include.
function(embed_flame_files output)
	set(bytes "")
	foreach(name ${ARGN})
		set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name})
		set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
		file(READ ${path} more HEX)
		string(APPEND bytes ${more})
	endforeach()
	string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
	file(CONFIGURE OUTPUT generated/${output}.inc CONTENT "${bytes}")
endfunction()

embed_flame_files(page_html page.html)
embed_flame_files(page_style page.css)
# main.js is last, since it starts the page.
embed_flame_files(page_script format.js dom.js profile.js scope.js tree.js matcher.js search.js
	fragment.js url.js view.js details.js colours.js painter.js graph.js strip.js table.js menus.js
	summary.js page.js main.js)
embed_flame_files(svg_style svg.css)
embed_flame_files(svg_script format.js matcher.js fragment.js svg.js)
set_source_files_properties(src/output/flame/page.c src/output/flame/svg.c PROPERTIES
	INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
