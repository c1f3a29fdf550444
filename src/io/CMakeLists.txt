# What the file formats depend on.
find_package(nlohmann_json 3.11 REQUIRED)
target_link_libraries(wick_objects PRIVATE nlohmann_json::nlohmann_json)
