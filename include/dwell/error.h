#pragma once

#include <stdexcept>

namespace dwell {

/// The base of every error that Dwell reports.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The model file is missing, damaged or contradicts itself.
class ModelError : public Error {
 public:
  using Error::Error;
};

/// The model is valid, but uses something that Dwell does not implement.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// An input or an option has the wrong name, shape, type or value.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The device cannot start, or cannot do what was asked.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The run's deadline passed, or it was stopped. The model works on.
class CancelledError : public Error {
 public:
  using Error::Error;
};

}  // namespace dwell
