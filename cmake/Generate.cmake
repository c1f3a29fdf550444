# Runs tools/opgen on the op table, the formulas and the gradient rules. Sets WICK_GENERATED_SOURCES.

file(GLOB opgen_inputs CONFIGURE_DEPENDS tools/opgen/*.py)
file(GLOB table_sections CONFIGURE_DEPENDS src/ops/table/*.ops)
file(GLOB formula_files CONFIGURE_DEPENDS src/pointwise/formulas/*.h)
file(GLOB rule_files CONFIGURE_DEPENDS src/autograd/rules/*.cpp)

set(WICK_GENERATED_SOURCES src/ops/all_ops.cpp src/autograd/hooks.cpp)
foreach(file IN LISTS table_sections)
  cmake_path(GET file STEM section)
  list(APPEND WICK_GENERATED_SOURCES src/ops/${section}_functions.cpp)
endforeach()
foreach(file IN LISTS formula_files)
  cmake_path(GET file STEM group)
  list(APPEND WICK_GENERATED_SOURCES src/cpu/${group}_loops.cpp)
endforeach()
list(APPEND WICK_GENERATED_SOURCES include/wick/ops/functions.h include/wick/ops/methods.inc src/ops/implementations.h
     src/pointwise/formula_list.h src/pointwise/all_formulas.inc src/pointwise/all_gradients.inc)
list(TRANSFORM WICK_GENERATED_SOURCES PREPEND "${WICK_GENERATED}/")

# The outputs keep their dates when they do not change, so a stamp records the run.
add_custom_command(
  OUTPUT "${WICK_GENERATED}/stamp"
  BYPRODUCTS ${WICK_GENERATED_SOURCES}
  COMMAND Python3::Interpreter -B -m opgen "${PROJECT_SOURCE_DIR}/src" "${WICK_GENERATED}"
  COMMAND "${CMAKE_COMMAND}" -E touch "${WICK_GENERATED}/stamp"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tools"
  DEPENDS ${opgen_inputs} ${table_sections} ${formula_files} ${rule_files}
  COMMENT "Generating ops from the table"
  VERBATIM)
add_custom_target(wick_generate DEPENDS "${WICK_GENERATED}/stamp")
