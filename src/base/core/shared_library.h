#pragma once

#include <dlfcn.h>

#include <string>

namespace gputally {

// A library that is loaded when it is first needed, since linking it would slow every start of the
// program. It stays loaded.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* file) : handle_(dlopen(file, RTLD_LAZY)) {
    if (handle_ == nullptr) fault_ = dlerror();
  }

  template <class Function>
  void bind(Function& function, const char* name) {
    if (!fault_.empty()) return;
    function = reinterpret_cast<Function>(dlsym(handle_, name));
    if (function == nullptr) fault_ = std::string("it has no ") + name;
  }

  // Empty if the library and every function were found.
  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  void* handle_;
  std::string fault_;
};

}  // namespace gputally
