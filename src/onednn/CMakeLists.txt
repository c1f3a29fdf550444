# oneDNN is opened at run time, so the build takes only its headers and its name.

if(WICK_ONEDNN)
  target_sources(wick_objects PRIVATE convolution.cpp library.cpp)
  get_target_property(headers DNNL::dnnl INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(wick_objects SYSTEM PRIVATE ${headers})
  set_source_files_properties(library.cpp TARGET_DIRECTORY wick_objects PROPERTIES COMPILE_DEFINITIONS
                              "WICK_ONEDNN_SONAME=\"libdnnl.so.${dnnl_VERSION_MAJOR}\"")
  # Its thread pool has a method that only newer versions of the interface declare.
  set_property(SOURCE library.cpp TARGET_DIRECTORY wick_objects APPEND PROPERTY COMPILE_OPTIONS -Wno-inconsistent-missing-override)
else()
  target_sources(wick_objects PRIVATE absent.cpp)
endif()
