# oneDNN is opened at run time, so the build takes only its headers and its name.

if(WICK_ONEDNN)
  target_sources(wick_objects PRIVATE convolution.cpp library.cpp)
  get_target_property(headers DNNL::dnnl INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(wick_objects SYSTEM PRIVATE ${headers})
  set_source_files_properties(library.cpp TARGET_DIRECTORY wick_objects PROPERTIES COMPILE_DEFINITIONS
                              "WICK_ONEDNN_SONAME=\"libdnnl.so.${dnnl_VERSION_MAJOR}\"")
else()
  target_sources(wick_objects PRIVATE absent.cpp)
endif()
