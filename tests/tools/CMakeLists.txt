# Tests of the op table's generator, and of the shape of the source tree.
foreach(name IN ITEMS opgen layers)
  add_test(NAME tools/${name}_test COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py")
  set_tests_properties(tools/${name}_test PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools")
endforeach()
