# LAPACK is opened at run time, so the build takes only its name. Without one, the ops that need it say so.

target_sources(wick_objects PRIVATE blocked.cpp lapack.cpp routine.cpp spectra.cpp)
if(WICK_LAPACK)
  cmake_path(GET WICK_LAPACK_LIBRARY FILENAME soname)
  set_source_files_properties(routine.cpp TARGET_DIRECTORY wick_objects PROPERTIES COMPILE_DEFINITIONS
                              "WICK_LAPACK_SONAME=\"${soname}\"")
endif()
