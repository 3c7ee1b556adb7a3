#include "commands/commands.h"
#include "inspect/queries.h"
#include "report/terminal.h"
#include "system/system.h"

namespace dwell::cli {

void list_devices() {
  load_packaged_nvrtc();
  Table table("ll");
  for (const DeviceInfo& device : devices()) table.add({device.name, device.description});
  table.print();
  for (const DeviceInfo& device : unusable_devices()) {
    complain("note: " + device.name + " cannot start: " + device.description);
  }
}

}  // namespace dwell::cli
