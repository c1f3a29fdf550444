# The ResNet-50 example. Its parts are a library so that the tests and the benchmark use the same code.
find_package(CLI11 REQUIRED)
find_package(libjpeg-turbo 3 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)

add_compile_options(-O1) # The arithmetic is in wick; optimizing CLI11 harder only delays the first run.

add_library(resnet_parts STATIC config.cpp image.cpp)
target_include_directories(resnet_parts PUBLIC .)
target_include_directories(resnet_parts SYSTEM PRIVATE ${EXIF_INCLUDE_DIR})
target_link_libraries(resnet_parts PUBLIC wick_torch libjpeg-turbo::turbojpeg nlohmann_json::nlohmann_json PNG::PNG
                                   PRIVATE ${EXIF_LIBRARY})

add_executable(resnet main.cpp)
target_link_libraries(resnet PRIVATE resnet_parts CLI11::CLI11)

add_executable(resnet_driver ${PROJECT_SOURCE_DIR}/bench/resnet/driver.cpp)
target_link_libraries(resnet_driver PRIVATE resnet_parts)
