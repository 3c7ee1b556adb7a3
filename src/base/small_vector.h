#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <vector>

namespace dwell {

/// A vector whose first `kInline` elements need no allocation. A plan holds thousands of short
/// lists, and allocating them took half the time of making it.
template <class T, size_t kInline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() = default;
  SmallVector(std::initializer_list<T> elements) { append(elements); }
  // NOLINTNEXTLINE(google-explicit-constructor): it stands in for a vector.
  SmallVector(const std::vector<T>& elements) { append(elements); }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    clear();
    append(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    release();
    take(other);
    return *this;
  }
  ~SmallVector() { release(); }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator std::vector<T>() const { return {begin(), end()}; }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t index) { return std::span(data_, size_)[index]; }
  const T& operator[](size_t index) const { return std::span(data_, size_)[index]; }
  T& back() { return (*this)[size_ - 1]; }
  const T& back() const { return (*this)[size_ - 1]; }

  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  void push_back(T element) { resize(size_ + 1, element); }
  void resize(size_t size, T element = {}) {
    reserve(size);
    if (size > size_) std::fill(end(), data_ + size, element);
    size_ = size;
  }
  void assign(size_t size, T element) {
    clear();
    resize(size, element);
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::ranges::equal(a, b);
  }

 private:
  bool is_inline() const { return data_ == inline_.data(); }

  void release() {
    if (!is_inline()) delete[] data_;
  }

  void reserve(size_t size) {
    if (size <= capacity_) return;
    const size_t capacity = std::max(size, 2 * capacity_);
    T* const larger = new T[capacity];
    std::copy(begin(), end(), larger);
    release();
    data_ = larger;
    capacity_ = capacity;
  }

  void append(std::span<const T> elements) {
    reserve(size_ + elements.size());
    for (const T& element : elements) data_[size_++] = element;
  }

  void take(SmallVector& other) {
    inline_ = other.inline_;
    data_ = other.is_inline() ? inline_.data() : other.data_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    other.data_ = other.inline_.data();
    other.size_ = 0;
    other.capacity_ = kInline;
  }

  std::array<T, kInline> inline_ = {};
  T* data_ = inline_.data();
  size_t size_ = 0;
  size_t capacity_ = kInline;
};

}  // namespace dwell
