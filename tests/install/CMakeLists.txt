# Installs this build, moves the prefix, and uses it as users would. from_clones.py tries the ways that compile wick anew.
set(scratch ${CMAKE_CURRENT_BINARY_DIR}/scratch)
cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
cmake_path(GET CMAKE_MAKE_PROGRAM PARENT_PATH make_folder)
# The compiler flags carry over because a sanitized library needs a sanitized program.
set(environment "PATH=path_list_prepend:${cmake_folder}" "PATH=path_list_prepend:${make_folder}" "CMAKE_GENERATOR=set:${CMAKE_GENERATOR}"
                "CXX=set:${CMAKE_CXX_COMPILER}" "CXXFLAGS=set:${CMAKE_CXX_FLAGS}")

set(checks find_package_torch find_package_wick pkg_config)
if(WICK_CLI)
  list(APPEND checks command)
endif()
if(BUILD_SHARED_LIBS)
  list(APPEND checks exports)
endif()
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  list(APPEND checks archive)
  if(BUILD_SHARED_LIBS)
    list(APPEND checks size)
  endif()
endif()
foreach(check IN ITEMS move_prefix ${checks})
  add_test(NAME install/${check}
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/from_build.py ${check} ${PROJECT_BINARY_DIR} ${scratch})
  set_tests_properties(install/${check} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}" SKIP_RETURN_CODE 77)
endforeach()
add_test(NAME install/clean_up COMMAND ${CMAKE_COMMAND} -E rm -rf ${scratch})

list(TRANSFORM checks PREPEND install/)
set_tests_properties(install/move_prefix PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(${checks} PROPERTIES FIXTURES_REQUIRED installed)
set_tests_properties(install/clean_up PROPERTIES FIXTURES_CLEANUP installed)
