#include "platform/files.h"

#include <gmock/gmock.h>

#include <chrono>
#include <iterator>
#include <span>
#include <string>

#include "dwell/error.h"
#include "platform/open_file.h"
#include "platform/process.h"
#include "platform/shared_library.h"
#include "support/system.h"
#include "support/temporary_folder.h"

namespace dwell::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// No code page has all of these, and the last takes two units of UTF-16.
const std::string kMixedScripts = "é-ж-模-🦊";

std::string contents_of(const OpenFile& file) {
  std::string contents(file.size(), '\0');
  EXPECT_TRUE(file.read(std::as_writable_bytes(std::span(contents))));
  return contents;
}

class Files : public ::testing::Test {
 protected:
  int64_t count() const { return std::ranges::distance(fs::directory_iterator(folder_.path())); }

  const TemporaryFolder folder_;
  const fs::path path_ = folder_.path() / utf8_path(kMixedScripts);
};

TEST_F(Files, KeepTheirNamesAndBytes) {
  const std::string bytes("a\r\nb\n\x1a\0c", 8);
  ASSERT_FALSE(replace_file(path_, "an older and longer text"));
  ASSERT_FALSE(replace_file(path_, bytes));
  EXPECT_EQ(contents_of(OpenFile(path_)), bytes);
  EXPECT_EQ(count(), 1);
  const fs::path found = fs::directory_iterator(folder_.path())->path().filename();
  EXPECT_TRUE(found.u16string() == u"é-ж-模-🦊");
  EXPECT_EQ(found.string(), kMixedScripts);
}

TEST_F(Files, LeaveNoDraftIfTheyCannotBeReplaced) {
  fs::create_directory(path_);
  EXPECT_TRUE(replace_file(path_, "bytes"));
  EXPECT_EQ(count(), 1);
}

TEST_F(Files, StayReadableWhenTheyAreDeleted) {
  ASSERT_FALSE(replace_file(path_, "bytes"));
  const OpenFile file(path_);
  EXPECT_TRUE(fs::remove(path_));
  EXPECT_EQ(contents_of(file), "bytes");
  std::string longer(6, '\0');
  EXPECT_FALSE(file.read(std::as_writable_bytes(std::span(longer))));
}

TEST_F(Files, SayWhyTheyDoNotOpen) {
  EXPECT_THAT([&] { OpenFile{path_}; }, ThrowsMessage<ModelError>(HasSubstr("cannot open")));
  EXPECT_THAT([&] { OpenFile{folder_.path()}; }, ThrowsMessage<ModelError>(HasSubstr("a folder")));
}

TEST_F(Files, HaveOneRealPath) {
  std::error_code error;
  real_path(path_, error);
  EXPECT_TRUE(error);
  fs::create_directory(path_);
  const fs::path real = real_path(path_ / ".." / "." / path_.filename(), error);
  EXPECT_FALSE(error);
  EXPECT_EQ(real, folder_of(path_, error) / path_.filename());
  EXPECT_TRUE(fs::equivalent(real, path_));
  EXPECT_EQ(folder_of("name", error), real_path(fs::current_path(), error));
}

TEST_F(Files, GrowYoungerWhenTheyAreTouched) {
  ASSERT_FALSE(replace_file(path_, "bytes"));
  fs::last_write_time(path_, fs::last_write_time(path_) - std::chrono::days(2));
  const fs::file_time_type before = fs::last_write_time(path_);
  touch_file(path_);
  EXPECT_TRUE(fs::last_write_time(path_) > before + std::chrono::days(1));
}

TEST(Environment, HoldsAnyText) {
  set_environment("DWELL_TEST_TEXT", kMixedScripts);
  EXPECT_EQ(environment("DWELL_TEST_TEXT"), kMixedScripts);
  set_environment("DWELL_TEST_TEXT", "");
  EXPECT_EQ(environment("DWELL_TEST_TEXT"), "");
}

TEST(SharedLibrary, GivesItsFunctionsOrNamesWhatIsMissing) {
  const char* const file = kIsWindows ? "msvcrt.dll" : "libc.so.6";
  const Library library("C library", file);
  EXPECT_EQ(library.find<int(int)>("abs")(-3), 3);
  EXPECT_EQ(Library::find_if_loaded<int(int)>(file, "abs"), library.find<int(int)>("abs"));
  EXPECT_EQ(library.find_optional<void()>("absent"), nullptr);
  EXPECT_EQ(Library::find_if_loaded<void()>("absent", "abs"), nullptr);
  EXPECT_THAT([] { Library("driver", "absent"); },
              ThrowsMessage<DeviceError>(HasSubstr("found no driver (absent: ")));
}

}  // namespace
}  // namespace dwell::test
