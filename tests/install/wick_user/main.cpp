// A program that uses wick under its own name, and catches an error thrown inside the library.
#include <wick/io/safetensors.h>
#include <wick/wick.h>

int main() {
  if ((wick::ones({3}) + 1)[2].item<float>() != 2) return 1;
  try {
    wick::load_safetensors("missing.safetensors");
  } catch (const wick::Error&) {
    return 0;
  }
  return 1;
}
