# The `wick` command. It uses only the library's public API.
wick_find_package(CLI11 2 CLI11::CLI11)

add_executable(wick_cli bench.cpp inspect_program.cpp main.cpp model.cpp output.cpp run.cpp weights.cpp)
set_target_properties(wick_cli PROPERTIES OUTPUT_NAME wick RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_link_libraries(wick_cli PRIVATE wick CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(wick_cli PRIVATE ..)
target_compile_definitions(wick_cli PRIVATE WICK_VERSION="${PROJECT_VERSION}")
# The work is done in the library, and optimizing CLI11 would triple the time to compile.
target_compile_options(wick_cli PRIVATE -O0)

if(WICK_INSTALL)
  file(RELATIVE_PATH to_libraries "/${CMAKE_INSTALL_BINDIR}" "/${CMAKE_INSTALL_LIBDIR}")
  if(NOT BUILD_SHARED_LIBS)
    string(APPEND to_libraries /wick)
  endif()
  set_target_properties(wick_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${to_libraries}")
  install(TARGETS wick_cli)
  wick_install_licences(CLI11::CLI11 cli11)
endif()

# Where the Python package finds it in the build tree, as it does in a wheel.
if(WICK_PYTHON)
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/python/wick/bin" SYMBOLIC)
endif()
