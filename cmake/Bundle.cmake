# Installs private copies of the libraries that wick needs at run time, and the licences of all that it carries.
# A subfolder keeps them from replacing a user's own copies. Sets `bundled_libraries` to the files that wick links.

# Sets `result` to the name of the installed file.
function(wick_bundle_library target result)
  get_target_property(file ${target} LOCATION)
  get_target_property(configurations ${target} IMPORTED_CONFIGURATIONS)
  list(GET configurations 0 configuration)
  get_target_property(name ${target} IMPORTED_SONAME_${configuration})
  if(NOT name) # An archive.
    cmake_path(GET file FILENAME name)
  endif()
  if(NOT BUILD_SHARED_LIBS OR NOT name MATCHES "[.]a$")
    file(REAL_PATH "${file}" file)
    install(PROGRAMS "${file}" DESTINATION ${private_library_dir} RENAME ${name})
  endif()
  set(${result} ${name} PARENT_SCOPE)
endfunction()

foreach(target IN LISTS WICK_LINKED_LIBRARIES)
  wick_bundle_library(${target} name)
  list(APPEND bundled_libraries ${name})
  if(target MATCHES "^(miniz|libdeflate)")
    wick_install_licences(${target} ${CMAKE_MATCH_1})
  endif()
endforeach()
wick_install_licences(hwy::hwy libhwy)
wick_install_licences(nlohmann_json::nlohmann_json nlohmann_json)

if(WICK_ONEDNN)
  wick_bundle_library(DNNL::dnnl name)
  wick_install_licences(DNNL::dnnl onednn libstdc++)
  # The renamed C++ runtime that tools/dev gives to conda-forge's oneDNN; other builds of oneDNN have none.
  file(GLOB gcc_runtime "${onednn_folder}/libstdc++-wick.so.*")
endif()

# Only the renamed OpenBLAS that tools/dev makes is ours to ship. Any other LAPACK is the system's.
if(WICK_LAPACK AND WICK_LAPACK_LIBRARY MATCHES "-wick[.]so[.0-9]*$")
  install(PROGRAMS "${WICK_LAPACK_LIBRARY}" DESTINATION ${private_library_dir})
  install(DIRECTORY "${lapack_folder}/../share/licenses/libopenblas" "${lapack_folder}/../share/licenses/libgfortran"
          DESTINATION ${licence_dir} OPTIONAL)
  file(GLOB fortran_runtime "${lapack_folder}/libgfortran-wick.so.*" "${lapack_folder}/libquadmath-wick.so.*")
  list(APPEND gcc_runtime ${fortran_runtime})
endif()

# conda-forge's packages of these lack the texts of their licences.
if(gcc_runtime)
  install(PROGRAMS ${gcc_runtime} DESTINATION ${private_library_dir})
  install(DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/gcc-runtime" DESTINATION ${licence_dir})
endif()
