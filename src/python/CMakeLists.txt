# The extension module wick._C. It reads the op table from the library at run time, so a new op leaves it unchanged.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG REQUIRED HINTS "${nanobind_folder}")
wick_find_package(dlpack "" dlpack::dlpack)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(wick_python NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN wick ${sources})
target_link_libraries(wick_python PRIVATE wick dlpack::dlpack)
target_include_directories(wick_python PRIVATE ..)
target_compile_options(wick_python PRIVATE -fno-plt)
# An RPATH, unlike a RUNPATH, lets the interpreter's own apply too. Under conda that finds its newer C++ runtime, which
# PyTorch would miss if the system's had been loaded first.
target_link_options(wick_python PRIVATE LINKER:--disable-new-dtags)
set_source_files_properties(module.cpp PROPERTIES COMPILE_DEFINITIONS WICK_VERSION="${PROJECT_VERSION}")
set_source_files_properties(arguments.cpp data.cpp function.cpp operators.cpp program.cpp subscript.cpp tensor.cpp values.cpp
                            PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(files.cpp ivalue.cpp PROPERTIES COMPILE_OPTIONS -O1)

set(stubs "${PROJECT_BINARY_DIR}/python/wick/_stubs")
file(GLOB stub_inputs CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tools/opgen/*.py" "${PROJECT_SOURCE_DIR}/src/ops/table/*.ops")
add_custom_command(
  OUTPUT "${stubs}/__init__.pyi"
  COMMAND Python::Interpreter -B -m opgen.stubs "${PROJECT_SOURCE_DIR}" "${stubs}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tools"
  DEPENDS ${stub_inputs} "${PROJECT_SOURCE_DIR}/python/wick/_methods.py" "${PROJECT_SOURCE_DIR}/python/wick/_signatures.py"
  COMMENT "Generating type stubs from the table"
  VERBATIM)
add_custom_target(wick_stubs DEPENDS "${stubs}/__init__.pyi")
add_dependencies(wick_python wick_stubs)

# The build tree's python folder is a whole package: the module and the stubs, beside links to the sources.
set(package "${PROJECT_BINARY_DIR}/python/wick")
set_target_properties(wick_python PROPERTIES OUTPUT_NAME _C LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB entries RELATIVE "${PROJECT_SOURCE_DIR}/python/wick" CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/python/wick/*")
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python/wick/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()

# In a wheel, the prefix is the package's own folder.
if(SKBUILD)
  set_target_properties(wick_python PROPERTIES INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
  install(TARGETS wick_python LIBRARY DESTINATION .)
  install(DIRECTORY "${stubs}" DESTINATION .)
  file(GLOB nanobind_licences "${nanobind_DIR}/../../nanobind-*.dist-info/licenses/*")
  install(FILES ${nanobind_licences} DESTINATION ${licence_dir}/nanobind)
  wick_install_licences(dlpack::dlpack dlpack)
endif()
