#include "commands/sources.h"

#include "data/files.h"
#include "dwell/error.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

void note_skipped(const std::string& folder, const Listing& listing) {
  std::string skipped;
  if (listing.other_files > 0) skipped = counted(listing.other_files, "other file");
  if (listing.other_files > 0 && listing.subfolders > 0) skipped += " and ";
  if (listing.subfolders > 0) skipped += counted(listing.subfolders, "subfolder");
  if (!skipped.empty()) complain(folder + ": note: skipped " + skipped);
}

}  // namespace

std::vector<Source> list_sources(const std::vector<std::string>& arguments, bool is_recursive,
                                 const std::vector<std::filesystem::path>& skipped_folders) {
  std::vector<Source> sources;
  for (const std::string& argument : arguments) {
    const std::filesystem::path path = utf8_path(argument);
    std::string error;
    attempt(error, [&] {
      if (argument == "-") return sources.push_back({path});
      const Listing listing = list_inputs(path, is_recursive, skipped_folders);
      note_skipped(argument, listing);
      if (listing.files.empty()) {
        const bool may_lie_deeper = listing.subfolders > 0 && !is_recursive;
        throw InputError("the folder holds no " + kInputKinds + " file" +
                         (may_lie_deeper ? "; --recursive looks in its subfolders" : ""));
      }
      for (const std::string& file : listing.files)
        sources.push_back({.path = utf8_path(file), .is_listed = file != argument});
    });
    if (!error.empty()) sources.push_back({path, error});
  }
  return sources;
}

}  // namespace dwell::cli
