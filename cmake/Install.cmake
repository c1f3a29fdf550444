# Installs the library into a prefix that still works when moved, for find_package(wick), find_package(Torch) and
# pkg-config. CPack makes an archive of the same files.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(WICK_BUNDLE_LIBRARIES "Install private copies of the libraries that wick needs (packagers turn this off)" ON)

set(wick_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wick)
set(torch_package_dir ${CMAKE_INSTALL_DATADIR}/cmake/Torch) # Where LibTorch has it.
set(compat_include_dir ${CMAKE_INSTALL_INCLUDEDIR}/wick/compat)
set(licence_dir ${CMAKE_INSTALL_DATADIR}/licenses/wick)
set(private_library_dir ${CMAKE_INSTALL_LIBDIR}/wick)

set_target_properties(wick_torch PROPERTIES EXPORT_NAME torch)
install(TARGETS wick EXPORT wick INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS wick_torch EXPORT wick INCLUDES DESTINATION ${compat_include_dir})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/wick ${WICK_GENERATED}/include/wick TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${licence_dir})
install(EXPORT wick NAMESPACE wick:: FILE wickTargets.cmake DESTINATION ${wick_package_dir})

# Copies the licences that lie in a dependency's own prefix, which is where tools/dev puts them.
function(wick_install_licences target)
  get_target_property(include_dirs ${target} INTERFACE_INCLUDE_DIRECTORIES)
  list(GET include_dirs 0 include_dir)
  list(TRANSFORM ARGN PREPEND ${include_dir}/../share/licenses/ OUTPUT_VARIABLE folders)
  install(DIRECTORY ${folders} DESTINATION ${licence_dir} OPTIONAL)
endfunction()

set(bundled_libraries "")
set(pkg_config_libraries "")
set(pkg_config_requires "")
set(packages_to_find "")
if(WICK_BUNDLE_LIBRARIES)
  include(${CMAKE_CURRENT_LIST_DIR}/Bundle.cmake)
endif()

# A shared wick finds its dependencies itself. A static one leaves them to the program that links it.
if(BUILD_SHARED_LIBS AND WICK_BUNDLE_LIBRARIES)
  set_property(TARGET wick APPEND PROPERTY INSTALL_RPATH "$ORIGIN/wick")
  set(pkg_config_libraries "-Wl,-rpath,\${libdir}")
elseif(WICK_BUNDLE_LIBRARIES)
  # By name, as pkgconf does not escape the spaces in a bare path.
  set(pkg_config_libraries "-L\${libdir}/wick -Wl,-rpath,\${libdir}/wick ")
  foreach(name IN LISTS bundled_libraries)
    target_link_libraries(wick INTERFACE "$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${private_library_dir}/${name}>")
    string(APPEND pkg_config_libraries "-l:${name} ")
  endforeach()
elseif(NOT BUILD_SHARED_LIBS)
  target_link_libraries(wick INTERFACE "$<INSTALL_INTERFACE:${WICK_LINKED_LIBRARIES}>")
  set(packages_to_find hwy libdeflate)
  set(pkg_config_requires "libhwy-contrib libhwy libdeflate")
  if(WICK_ZIP)
    list(APPEND packages_to_find miniz)
    string(APPEND pkg_config_requires " miniz")
  endif()
endif()
if(NOT BUILD_SHARED_LIBS)
  list(APPEND packages_to_find Threads)
  string(APPEND pkg_config_libraries "-pthread -ldl -Wl,--gc-sections")
endif()

function(wick_install_package name version compatibility destination)
  set(stem ${PROJECT_BINARY_DIR}/package/${name}Config)
  configure_package_config_file(
    ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name}Config.cmake.in ${stem}.cmake
    INSTALL_DESTINATION ${destination}
    PATH_VARS CMAKE_INSTALL_INCLUDEDIR compat_include_dir wick_package_dir)
  write_basic_package_version_file(${stem}Version.cmake VERSION ${version} COMPATIBILITY ${compatibility})
  install(FILES ${stem}.cmake ${stem}Version.cmake DESTINATION ${destination})
endfunction()

wick_install_package(wick ${PROJECT_VERSION} SameMinorVersion ${wick_package_dir})
wick_install_package(Torch 2.14.1 AnyNewerVersion ${torch_package_dir}) # The release of LibTorch that wick follows.

file(RELATIVE_PATH pkg_config_to_prefix "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" /)
string(REGEX REPLACE "/$" "" pkg_config_to_prefix "${pkg_config_to_prefix}")
foreach(name IN ITEMS wick wick-torch)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/${name}.pc.in package/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_GENERATOR "")
  include(CPack)
endif()
