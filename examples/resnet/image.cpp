// Decodes a photo into a tensor, with libjpeg-turbo, libexif and libpng.
#include "image.h"

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <fstream>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace resnet {
namespace {

// A header of a few bytes can ask for any amount of memory.
torch::Tensor allocate_pixels(int64_t height, int64_t width) {
  if (height * width > 250'000'000) throw std::runtime_error("the image has more than 250 megapixels");
  return torch::empty({height, width, 3}, torch::kUInt8);
}

int exif_orientation(const unsigned char* jpeg, size_t length) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(jpeg, static_cast<unsigned>(length)), exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  return entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get())) : 1;
}

torch::Tensor turn_upright(const torch::Tensor& pixels, int orientation) {
  switch (orientation) {
    case 2: return pixels.flip({1});
    case 3: return pixels.flip({0, 1});
    case 4: return pixels.flip({0});
    case 5: return pixels.transpose(0, 1);
    case 6: return pixels.transpose(0, 1).flip({1});
    case 7: return pixels.transpose(0, 1).flip({0, 1});
    case 8: return pixels.transpose(0, 1).flip({0});
    default: return pixels;
  }
}

torch::Tensor decode_jpeg(const std::string& file) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  const std::unique_ptr<void, decltype(&tj3Destroy)> owner(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  tjhandle decoder = owner.get();
  // Many cameras write files that draw a harmless warning. The one for a truncated file is not harmless.
  const auto check = [&](int status) {
    if (status == 0) return;
    const std::string_view message = tj3GetErrorStr(decoder);
    if (tj3GetErrorCode(decoder) == TJERR_FATAL || message.find("remature end") != std::string_view::npos)
      throw std::runtime_error(std::string(message));
  };

  check(tj3DecompressHeader(decoder, bytes, file.size()));
  const int colours = tj3Get(decoder, TJPARAM_COLORSPACE);
  if (colours == TJCS_CMYK || colours == TJCS_YCCK) throw std::runtime_error("CMYK is not supported; convert to RGB");
  torch::Tensor pixels = allocate_pixels(tj3Get(decoder, TJPARAM_JPEGHEIGHT), tj3Get(decoder, TJPARAM_JPEGWIDTH));
  check(tj3Decompress8(decoder, bytes, file.size(), pixels.data_ptr<uint8_t>(), /*pitch=*/0, TJPF_RGB));
  return turn_upright(pixels, exif_orientation(bytes, file.size()));
}

torch::Tensor decode_png(const std::string& file) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, decltype(&png_image_free)> owner(&image, png_image_free);
  if (!png_image_begin_read_from_memory(&image, file.data(), file.size())) throw std::runtime_error(image.message);
  image.format = PNG_FORMAT_RGB;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // Otherwise libpng takes 16-bit values for linear light.
  torch::Tensor pixels = allocate_pixels(image.height, image.width);
  const png_color white{255, 255, 255};
  if (!png_image_finish_read(&image, &white, pixels.data_ptr(), /*row_stride=*/0, /*colormap=*/nullptr))
    throw std::runtime_error(std::string("damaged or truncated PNG: ") + image.message);
  return pixels;
}

}  // namespace

torch::Tensor read_image(const std::filesystem::path& path) {
  try {
    std::ifstream stream(path, std::ios::binary);
    if (!stream) throw std::runtime_error("cannot open the file");
    const std::string file(std::istreambuf_iterator<char>(stream), {});
    if (file.starts_with("\xFF\xD8")) return decode_jpeg(file).permute({2, 0, 1});
    if (file.starts_with("\x89PNG")) return decode_png(file).permute({2, 0, 1});
    throw std::runtime_error("not a JPEG or PNG image");
  } catch (const std::exception& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

}  // namespace resnet
