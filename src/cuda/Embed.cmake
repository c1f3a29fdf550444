# Writes OUTPUT, which defines embedded_sources() to hold FILES, each under the name by which it is included.

set(entries "")
foreach(path IN LISTS FILES)
  cmake_path(NORMAL_PATH path)
  string(REGEX REPLACE "^.*/(src|include)/" "" name "${path}")
  file(READ "${path}" text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"cuda/sources.h\"
static constexpr wick::cuda::SourceFile kFiles[] = {\n${entries}};
wick::ArrayRef<wick::cuda::SourceFile> wick::cuda::embedded_sources() { return kFiles; }\n")
