# The manual's samples run, its links lead somewhere, and its op reference is current.

if(NOT WICK_PYTHON)
  return()
endif()

cmake_path(GET CMAKE_COMMAND PARENT_PATH tools)
foreach(name IN ITEMS samples pages)
  add_test(NAME docs/${name}_test COMMAND "${Python_EXECUTABLE}" -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py")
  set_tests_properties(
    docs/${name}_test PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tools;WICK_BUILD=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${tools}")
endforeach()
