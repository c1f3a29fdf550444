# Each NAME_test.py is one run of pytest on the package in the build tree.

if(NOT WICK_PYTHON)
  return()
endif()

file(GLOB files CONFIGURE_DEPENDS *_test.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  add_test(NAME python/${name} COMMAND "${Python_EXECUTABLE}" -m pytest -q "${file}" WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  set_tests_properties(python/${name} PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endforeach()
