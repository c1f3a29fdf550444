// The ResNet example's parts, on images and weights made here: no download is needed.
#include "resnet.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <png.h>
#include <turbojpeg.h>
#include <unistd.h>

#include <fstream>

#include "config.h"
#include "image.h"
#include "preprocess.h"

namespace resnet {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using namespace std::string_literals;

std::vector<int> pixel(const torch::Tensor& image, int64_t row, int64_t column) {
  const auto channel = [&](int index) { return image[index][row][column].item<int>(); };
  return {channel(0), channel(1), channel(2)};
}

// One row of `width` pixels.
std::string png_of(png_uint_32 format, png_uint_32 width, const void* pixels) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.format = format;
  image.width = width;
  image.height = 1;
  png_alloc_size_t length = 1000;
  std::string file(length, '\0');
  EXPECT_TRUE(png_image_write_to_memory(&image, file.data(), &length, 0, pixels, 0, nullptr)) << image.message;
  return file.substr(0, length);
}

// 16 rows of 32 grey pixels: black, but for a white top left quarter.
std::string corner_jpeg(bool progressive = false) {
  const torch::Tensor pixels = torch::zeros({16, 32}, torch::kUInt8);
  pixels.narrow(0, 0, 8).narrow(1, 0, 16).fill_(255);
  tjhandle encoder = tj3Init(TJINIT_COMPRESS);
  tj3Set(encoder, TJPARAM_QUALITY, 100);
  tj3Set(encoder, TJPARAM_SUBSAMP, TJSAMP_GRAY);
  tj3Set(encoder, TJPARAM_PROGRESSIVE, progressive);
  unsigned char* bytes = nullptr;
  size_t length = 0;
  EXPECT_EQ(tj3Compress8(encoder, pixels.data_ptr<uint8_t>(), 32, 0, 16, TJPF_GRAY, &bytes, &length), 0);
  std::string file(reinterpret_cast<const char*>(bytes), length);
  tj3Free(bytes);
  tj3Destroy(encoder);
  return file;
}

std::string with_orientation(std::string jpeg, char orientation) {
  const std::string tiff = "MM\0*\0\0\0\x08"s + "\0\1"s + "\x01\x12\0\3\0\0\0\1\0"s + orientation + "\0\0\0\0\0\0"s;
  return jpeg.insert(2, "\xFF\xE1\0"s + static_cast<char>(tiff.size() + 8) + "Exif\0\0"s + tiff);
}

class ResnetFiles : public ::testing::Test {
 protected:
  ResnetFiles() { std::filesystem::create_directories(folder); }
  ~ResnetFiles() override { std::filesystem::remove_all(folder); }

  void write(const char* name, const std::string& contents) const {
    std::ofstream(folder / name, std::ios::binary) << contents;
  }
  torch::Tensor decode(const std::string& contents) const {
    write("photo", contents);
    return read_image(folder / "photo");
  }

  const std::filesystem::path folder = ::testing::TempDir() + "wick-resnet-" + std::to_string(getpid());
};

TEST_F(ResnetFiles, PngsOfEachKindBecomeRgb) {
  const uint8_t colour[] = {1, 2, 3, 4, 5, 6};
  const torch::Tensor image = decode(png_of(PNG_FORMAT_RGB, 2, colour));
  EXPECT_THAT(image.sizes().vec(), ElementsAre(3, 1, 2));
  EXPECT_THAT(pixel(image, 0, 1), ElementsAre(4, 5, 6));

  const uint8_t grey[] = {77};
  EXPECT_THAT(pixel(decode(png_of(PNG_FORMAT_GRAY, 1, grey)), 0, 0), ElementsAre(77, 77, 77));

  const uint8_t clear_then_solid[] = {10, 20, 30, 0, 10, 20, 30, 255};
  const torch::Tensor flattened = decode(png_of(PNG_FORMAT_RGBA, 2, clear_then_solid));
  EXPECT_THAT(pixel(flattened, 0, 0), ElementsAre(255, 255, 255));
  EXPECT_THAT(pixel(flattened, 0, 1), ElementsAre(10, 20, 30));

  const uint16_t deep[] = {65535, 0, 65535};
  EXPECT_THAT(pixel(decode(png_of(PNG_FORMAT_LINEAR_RGB, 1, deep)), 0, 0), ElementsAre(255, 0, 255));
}

TEST_F(ResnetFiles, ProgressiveJpegGivesTheSamePixels) {
  EXPECT_TRUE(torch::equal(decode(corner_jpeg(/*progressive=*/true)), decode(corner_jpeg())));
}

TEST_F(ResnetFiles, JpegsAreTurnedUpright) {
  const struct {
    char orientation;
    int64_t height, white_row, white_column;
  } cases[] = {{1, 16, 0, 0}, {2, 16, 0, -1}, {3, 16, -1, -1}, {4, 16, -1, 0},
               {5, 32, 0, 0}, {6, 32, 0, -1}, {7, 32, -1, -1}, {8, 32, -1, 0}};
  for (const auto& c : cases) {
    SCOPED_TRACE(int{c.orientation});
    const torch::Tensor image = decode(with_orientation(corner_jpeg(), c.orientation));
    EXPECT_EQ(image.size(1), c.height);
    EXPECT_THAT(pixel(image, c.white_row, c.white_column), ElementsAre(255, 255, 255));
  }
}

TEST_F(ResnetFiles, BadImagesNameTheFileAndTheCause) {
  const uint8_t grey[] = {77};
  const std::string jpeg = corner_jpeg(), png = png_of(PNG_FORMAT_GRAY, 1, grey);
  std::string huge = jpeg;
  huge.replace(huge.find("\xFF\xC0") + 5, 4, "\xF0\0\xF0\0"s);  // The frame's height and width.
  const std::pair<std::string, const char*> cases[] = {
      {"", "not a JPEG or PNG"},
      {"GIF89a", "not a JPEG or PNG"},
      {jpeg.substr(0, jpeg.size() - 6), "Premature end"},
      {png.substr(0, png.size() - 20), "truncated PNG"},
      {huge, "megapixels"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { decode(bad.first); },
                ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(folder / "photo"), HasSubstr(bad.second))));
  }
}

TEST_F(ResnetFiles, ConfigTakesBothSpellingsOfSize) {
  EXPECT_THAT([&] { read_config(folder); }, ThrowsMessage<std::runtime_error>(HasSubstr("config.json: cannot open")));
  write("config.json", R"({"id2label": {"1": "dog", "0": "cat"}})");
  for (const char* size : {"224", R"({"shortest_edge": 224})"}) {
    write("preprocessor_config.json",
          R"({"resample": 3, "crop_pct": 0.875, "image_mean": [0, 0, 0], "image_std": [1, 1, 1], "size": )"s + size +
              "}");
    const Config config = read_config(folder);
    EXPECT_THAT(config.labels, ElementsAre("cat", "dog"));
    EXPECT_EQ(config.size, 224);
  }
}

TEST(ResnetPreprocess, CropsTheCentreAndNormalises) {
  const torch::Tensor image = torch::zeros({3, 80, 240}, torch::kUInt8);
  image.narrow(2, 80, 80).fill_(255);
  const torch::Tensor input = preprocess(image, {{}, 4, 0.5, {0.5, 0, 1}, {0.25, 1, 1}});
  const torch::Tensor expected = torch::tensor({2.0F, 1.0F, 0.0F}).view({1, 3, 1, 1}).expand({1, 3, 4, 4});
  EXPECT_TRUE(torch::equal(input, expected)) << input;
}

TEST(ResnetPreprocess, ResizesAsPillowDoes) {
  const auto resize = [](const torch::Tensor& line, int64_t to) {
    return torch::matmul(resize_matrix(line.size(0), to, to), line);
  };
  // From Image.resize with BICUBIC, on an image of mode F.
  const torch::Tensor line = torch::tensor({0.0F, 8.0F, 0.0F, 0.0F, 4.0F});
  EXPECT_TRUE(torch::allclose(resize(line, 2), torch::tensor({3.19983F, 1.62162F}), 0, 1e-4));
  EXPECT_TRUE(torch::allclose(resize(line, 6),
                              torch::tensor({-0.29530F, 6.77863F, 3.57639F, -0.76968F, 0.88550F, 4.14765F}), 0, 1e-4));
}

// Every convolution copies its input and every normalisation changes nothing, so each block doubles what it gets.
TEST(ResnetModel, FollowsTheBlocksThatTheWeightsHave) {
  std::map<std::string, torch::Tensor> weights;
  const auto add_identity = [&](const std::string& name) {
    weights[name + ".convolution.weight"] = torch::eye(3).view({3, 3, 1, 1});
    for (const char* ones : {".normalization.weight", ".normalization.running_var"})
      weights[name + ones] = torch::ones({3});
    for (const char* zeros : {".normalization.bias", ".normalization.running_mean"})
      weights[name + zeros] = torch::zeros({3});
  };
  add_identity("resnet.embedder.embedder");
  for (const char* block : {"0.layers.0", "0.layers.1", "1.layers.0"})
    for (const char* layer : {".layer.0", ".layer.1", ".layer.2"})
      add_identity("resnet.encoder.stages."s + block + layer);
  add_identity("resnet.encoder.stages.1.layers.0.shortcut");
  weights["classifier.1.weight"] = torch::eye(3);

  const torch::Tensor image = torch::tensor({1.0F, -1.0F, 3.0F}).view({1, 3, 1, 1}).expand({1, 3, 16, 16});
  EXPECT_THAT([&] { Model(weights, torch::kCPU).forward(image); },
              ThrowsMessage<std::runtime_error>(HasSubstr("lack classifier.1.bias")));
  weights["classifier.1.bias"] = torch::ones({3});
  const torch::Tensor logits = Model(weights, torch::kCPU).forward(image);
  EXPECT_TRUE(torch::allclose(logits, torch::tensor({9.0F, 1.0F, 25.0F}), 1e-3)) << logits;
}

}  // namespace
}  // namespace resnet
