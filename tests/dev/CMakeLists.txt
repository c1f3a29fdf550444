# Tests of ./dev's own logic. They download nothing.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME Dev.Tooling COMMAND Python3::Interpreter -m unittest discover -s ${CMAKE_CURRENT_SOURCE_DIR} -p *_test.py)
set_tests_properties(Dev.Tooling PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tools)
