# What the file formats depend on.
target_link_libraries(wick_objects PRIVATE nlohmann_json::nlohmann_json)
# As link libraries they would add their folders to the flags of every source.
foreach(library IN LISTS WICK_ZIP_LIBRARIES)
  set_property(SOURCE zip_library.cpp extent.cpp TARGET_DIRECTORY wick_objects APPEND
               PROPERTY INCLUDE_DIRECTORIES "$<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>")
endforeach()
if(NOT WICK_ZIP)
  set_property(SOURCE zip_library.cpp TARGET_DIRECTORY wick_objects PROPERTY COMPILE_DEFINITIONS WICK_WITHOUT_MINIZ)
endif()
